"""Keeping an agent's index file in step with a write-back. The user's lines stay."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core import files, frontmatter
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.limits import FILE_BYTES, refuse_secret
from fleet_memory.core.text import decode, lines_of, newline_of, utf16_length, with_plain_line_ends
from fleet_memory.host.notes.index_text import (
    OVERFLOW_NAME,
    linked_notes,
    pointer_line,
    pointer_target,
)
from fleet_memory.host.notes.records import IndexFile

_OVERFLOW_POINTER = pointer_line(
    "More memories", OVERFLOW_NAME, "the rest of this index; read it when nothing here fits"
)


class Pointer(NamedTuple):
    file_name: str
    line: str


def index_problem(folder: Path, index: IndexFile) -> str:
    """Why the index must not be changed, if there is a reason."""
    for path in (folder / index.name, folder / OVERFLOW_NAME):
        try:
            data = files.read_limited(path, FILE_BYTES)
            refuse_secret(decode(data), "It")
            data.decode()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except UnicodeDecodeError:
            return f"{path} is not UTF-8, so it is not changed."
        except (OSError, FleetMemoryError) as error:
            return f"{path} is not changed. {describe(error)}"
    return ""


def update_index(
    folder: Path, index: IndexFile, pointers: Sequence[Pointer], obsolete: set[str], gone: set[str]
) -> None:
    """Make every pointer's note reachable, the first ones directly.

    `obsolete` are lines that we wrote earlier, and `gone` the notes that are being removed.
    """
    main, overflow = _Text(folder / index.name), _Text(folder / OVERFLOW_NAME)
    for text in (main, overflow):
        text.drop(obsolete | {pointer.line for pointer in pointers} | {_OVERFLOW_POINTER}, gone)
    named = {note for line in main.lines + overflow.lines for note in linked_notes(line)}
    wanted = [pointer.line for pointer in pointers if pointer.file_name not in named]
    if overflow.lines or main.room_for(wanted, index) < len(wanted):
        fitting = main.room_for([_OVERFLOW_POINTER, *wanted], index) - 1
        if fitting < 0:  # the user's lines fill the limit, so only the top is sure to load
            main.lines.insert(main.first_body_line, _OVERFLOW_POINTER + main.newline)
            overflow.extend(wanted)
        else:
            main.extend([*wanted[:fitting], _OVERFLOW_POINTER])
            overflow.extend(wanted[fitting:])
    else:
        main.extend(wanted)
    overflow.write(keep_empty=False)
    main.write(keep_empty=True)


class _Text:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._before = files.read_if_present(path) or b""
        self._bom = codecs.BOM_UTF8 if self._before.startswith(codecs.BOM_UTF8) else b""
        text = self._before.decode("utf-8-sig")
        self.newline = newline_of(text)
        self.lines = lines_of(text)

    @property
    def first_body_line(self) -> int:
        text = with_plain_line_ends("".join(self.lines))
        return text.count("\n") - frontmatter.split(text)[1].count("\n")

    def drop(self, ours: set[str], gone: set[str]) -> None:
        self.lines = [
            line
            for line in self.lines
            if line.rstrip("\r\n") not in ours and pointer_target(line) not in gone
        ]

    def room_for(self, lines: list[str], index: IndexFile) -> int:
        room = index.characters - utf16_length("".join(self.lines)) - len(self.newline)
        for count, line in enumerate(lines):
            room -= len((line + self.newline).encode())
            if room < 0 or len(self.lines) + count >= index.lines:
                return count
        return len(lines)

    def extend(self, lines: list[str]) -> None:
        if lines and self.lines and not self.lines[-1].endswith("\n"):
            self.lines[-1] += self.newline
        self.lines += [line + self.newline for line in lines]

    def write(self, keep_empty: bool) -> None:
        after = self._bom + "".join(self.lines).encode()
        if not self.lines and not keep_empty:
            files.remove(self._path)
        elif after != self._before:
            files.write_atomically(self._path, after)
