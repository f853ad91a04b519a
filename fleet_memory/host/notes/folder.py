"""Reading a folder of Markdown notes. Nothing in it is changed, and no link is followed out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core import files
from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.core.ids import digest
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.memory import Content
from fleet_memory.core.note_text import first_line, parse_note, usable_name
from fleet_memory.core.secrets import find_secret, mask_secrets
from fleet_memory.core.text import decode, storable
from fleet_memory.host.notes import index_text
from fleet_memory.host.notes.records import IndexFile, Note

_SUFFIXES = (".md", ".markdown")


class NoteFileData(NamedTuple):
    path: Path
    data: bytes
    problem: str = ""


def read_notes(folder: Path, index: IndexFile | None = None) -> Iterator[Note]:
    """One note a file; from an index file, one for each heading that has facts under it."""
    for path, data, problem in note_files(folder):
        if problem:
            yield _unusable(path, data, problem)
        else:
            yield from notes_in(path, data, is_index(folder, path, index))


def is_index(folder: Path, path: Path, index: IndexFile | None) -> bool:
    names = (index.name, index_text.OVERFLOW_NAME) if index else ()
    return path.parent == folder and path.name in names


def note_files(folder: Path) -> Iterator[NoteFileData]:
    """Every note's bytes, or why they cannot be had. Hidden files and folders are passed over."""
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except FileNotFoundError:
        return
    except OSError as error:
        yield NoteFileData(folder, b"", f"The folder cannot be read ({error.strerror}).")
        return
    visible = [entry for entry in entries if not entry.name.startswith(".")]
    for entry in visible:
        is_linked_folder = entry.is_symlink() and os.path.isdir(entry)
        is_note = entry.name.lower().endswith(_SUFFIXES) and not os.path.isdir(entry)
        if is_note or is_linked_folder:
            yield from _read(folder, Path(entry.path))
    for entry in visible:
        if entry.is_dir(follow_symlinks=False):
            yield from note_files(Path(entry.path))


def notes_in(path: Path, data: bytes, as_index: bool) -> Iterator[Note]:
    try:
        text = decode(data)
    except InvalidInput as error:
        yield _unusable(path, data, str(error))
        return
    if not as_index:
        yield _screened(Note(path, parse_note(text, path.stem), digest(data)), text, [])
        return
    for section in index_text.sections(text):
        name = usable_name(section.heading, f"{path.stem} notes")
        content = Content(name, first_line(section.text), section.text)
        note = Note(path, content, digest(section.text), section.key)
        numbers = [number for number, _ in section.lines]
        scanned = "\n".join([section.heading, *(line for _, line in section.lines)])
        yield _screened(note, scanned, [max(numbers[0] - 1, 1), *numbers])


def _read(folder: Path, path: Path) -> Iterator[NoteFileData]:
    if storable(path) != str(path):
        yield NoteFileData(Path(storable(path)), b"", "Its name is not UTF-8. Rename it.")
    elif not path.is_symlink():
        try:
            yield NoteFileData(path, files.read_limited(path, FILE_BYTES))
        except (OSError, InvalidInput) as error:
            yield NoteFileData(path, b"", describe(error))
    elif not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        yield NoteFileData(path, b"", "It is a link that leads out of its folder.")


def _unusable(path: Path, data: bytes, problem: str) -> Note:
    return Note(path, Content(path.stem, "", ""), digest(data), problem=problem)


def _screened(note: Note, text: str, line_numbers: list[int]) -> Note:
    secret = find_secret(text)
    if secret is None:
        return note
    line = line_numbers[secret.line - 1] if line_numbers else secret.line
    exposed = find_secret(note.content.name) is not None
    return replace(
        note,
        content=Content(note.path.stem if exposed else note.content.name, "", ""),
        problem=f"It holds a credential ({secret.rule}, line {line}: {secret.hint}).",
        holds_secret=True,
    )


def passed_over(folder: Path, index: IndexFile) -> str:
    """What in an agent's folder is no note, though the agent may have been reading it."""
    try:
        names = sorted(entry.name for entry in os.scandir(folder) if entry.is_file())
        data = files.read_limited(folder / index.name, FILE_BYTES) if index.name in names else b""
        targets = filter(None, map(index_text.pointer_target, decode(data).split("\n")))
    except (OSError, InvalidInput):
        return ""
    others = [name for name in names if name[0] != "." and not name.lower().endswith(_SUFFIXES)]
    missing = [target for target in targets if not os.path.lexists(folder / target)]
    parts = [f"files that are not Markdown ({', '.join(others[:5])})"] if others else []
    parts += [f"pointers to missing notes ({', '.join(missing[:5])})"] if missing else []
    return mask_secrets(storable(f"{' and '.join(parts)} are not imported")) if parts else ""
