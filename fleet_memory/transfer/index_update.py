"""Keeping an agent's index file in step with a write-back. The user's lines stay."""

import codecs
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.notes import index_text
from fleet_memory.adapters.notes.index_loader import last_loaded_line
from fleet_memory.adapters.notes.index_text import OVERFLOW_NAME, pointer_line, sections
from fleet_memory.adapters.notes.records import IndexFile, Note
from fleet_memory.core import frontmatter
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.ids import digest
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.memory import Content
from fleet_memory.core.secrets import find_secret, mask_secrets
from fleet_memory.core.text import decode, lines_of, newline_of, utf16_length, with_plain_line_ends
from fleet_memory.platform import files
from fleet_memory.transfer.comparison import as_written
from fleet_memory.transfer.plan import WRITING, Item, ItemStatus

_OVERFLOW_POINTER = pointer_line(
    "More memories", OVERFLOW_NAME, "the rest of this index; read it when nothing here fits"
)
_LISTED = (ItemStatus.NEW, ItemStatus.UPDATE, ItemStatus.UNCHANGED)

Names = Callable[[Content], Content]


class _Listed(NamedTuple):
    """A note file, and the lines of ours that the index has or is to have for it."""

    item: Item
    file_name: str
    pointer: str
    obsolete: str
    copy: list[str]
    order: tuple[bool, float]


def can_rewrite(section: Note, body: str) -> bool:
    """Return whether this index section can be replaced by `body` and read back the same."""
    return _Text(section.path).rewrite(section, body)


def index_problem(folder: Path, index: IndexFile) -> str:
    """Return why the folder's index must not be changed, or "" if it may be."""
    for path in (folder / index.name, folder / OVERFLOW_NAME):
        try:
            data = files.read_limited(path, FILE_BYTES)
            decode(data)
            data.decode()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except UnicodeDecodeError:
            return f"{path} is not UTF-8, so it is not changed."
        except (OSError, FleetMemoryError) as error:
            return f"{path} is not changed. {describe(error)}"
    return ""


class IndexUpdate:
    """The changes that a write-back makes to a folder's index. Nothing is saved before `write`.

    Text that the agent always loaded stays loaded: a changed section is rewritten in place, and a
    pinned note is copied in. Every other note gets a pointer, in the main index while there is room
    and then in the overflow file.
    """

    def __init__(self, folder: Path, index: IndexFile, items: Sequence[Item], names: Names) -> None:
        """`names` converts a memory's content to the form that the agent should see."""
        self._folder, self._index = folder, index
        self._main, self._overflow = _Text(folder / index.name), _Text(folder / OVERFLOW_NAME)
        self.outdated: list[Item] = []
        """The sections that have changed on disk since they were planned."""
        self.recopied: list[Item] = []
        self.without_room: list[Item] = []
        """The pinned memories whose text the agent will not load."""
        loaded = self._main.loaded(index)
        for item in items:
            if item.status is ItemStatus.UPDATE and item.note and item.note.section is not None:
                body = item.memory.content.plain_body if item.memory else ""
                self.outdated += [] if self._main.rewrite(item.note, body) else [item]
        notes = sorted(self._notes(items, names), key=lambda note: note.order, reverse=True)
        if notes or any(item.status is ItemStatus.FORGOTTEN for item in items):
            self._arrange(notes, items)
        last = last_loaded_line(self._main.text, index)
        beyond = {s.key for s in sections(self._main.text) if s.lines[0][0] > last}
        pinned = (item for item in items if item.memory and item.memory.pinned)
        self.without_room += (item for item in pinned if item.note and item.note.section in beyond)
        kept = Counter(self._main.lines)
        self.pushed_out = ((loaded & kept) - self._main.loaded(index)).total()
        """How many lines that were loaded are now beyond the agent's limit."""

    def write(self) -> None:
        self._overflow.write(keep_empty=False)
        self._main.write(keep_empty=True)

    def _notes(self, items: Sequence[Item], names: Names) -> Iterator[_Listed]:
        for item in items:
            memory, note = item.memory, item.note
            if item.path and memory and not item.is_section and item.status in _LISTED:
                is_written = item.status is not ItemStatus.UNCHANGED and not item.is_index_only
                content = as_written(memory).content
                said = names(note.content if note else content)
                says = names(content) if is_written else said
                name = item.path.relative_to(self._folder).as_posix()
                is_ours = bool(item.transfer_base and item.transfer_base.ours and note)
                pointer = pointer_line(says.name, name, says.description) * (is_written or is_ours)
                obsolete = pointer_line(said.name, name, said.description) * is_ours
                copy = index_text.copy_lines(name, says) if memory.pinned else []
                yield _Listed(item, name, pointer, obsolete, copy, (memory.pinned, memory.updated))

    def _arrange(self, notes: Sequence[_Listed], items: Sequence[Item]) -> None:
        main, overflow = self._main, self._overflow
        forgotten = (item.path for item in items if item.status is ItemStatus.FORGOTTEN)
        gone = {path.relative_to(self._folder).as_posix() for path in forgotten if path}
        copied = self._renew_copies(notes, gone)
        if copied is None and not any(item.status in WRITING for item in items):
            return
        ours = {line for note in notes for line in (note.pointer, note.obsolete) if line}
        for text in (main, overflow):
            text.drop(ours | {_OVERFLOW_POINTER}, gone)
        lines = main.lines + overflow.lines
        named = {name for line in lines for name in index_text.linked_notes(line)}
        wanted = [note.pointer for note in notes if note.pointer and note.file_name not in named]
        tail = copied or []
        all_fit = main.room_for([*tail, *wanted], self._index) == len(tail) + len(wanted)
        if overflow.lines or (wanted and not all_fit):
            fitting = main.room_for([*tail, _OVERFLOW_POINTER, *wanted], self._index)
            fitting -= len(tail) + 1
            if fitting < 0:  # the user's lines fill the limit, so only the top is sure to load
                main.lines.insert(main.first_body_line, _OVERFLOW_POINTER + main.newline)
            else:
                main.extend([*wanted[:fitting], _OVERFLOW_POINTER])
            overflow.extend(wanted[max(fitting, 0) :])
        else:
            main.extend(wanted)
        main.extend(tail)

    def _renew_copies(self, notes: Sequence[_Listed], gone: set[str]) -> list[str] | None:
        """Remove our pinned-note copies and return the lines to append; None if there are none."""
        main = self._main
        found = index_text.copies(main.text)
        edited = {copy.file_name for copy in found if not copy.is_intact}
        earlier = {c.file_name: main.take(c.numbers) for c in reversed(found) if c.is_intact}
        wanted = {note.file_name: note for note in notes if note.file_name not in edited}
        lines: list[str] = []
        for name, copy in reversed(earlier.items()):
            if name not in wanted and name not in gone and os.path.exists(self._folder / name):
                lines += copy
        ours = {_OVERFLOW_POINTER, *(note.obsolete for note in notes if note.obsolete)}
        users = [line for line in main.lines if line.rstrip("\r\n") not in ours]
        for name, note in wanted.items():
            needed = [*lines, *note.copy, _OVERFLOW_POINTER]
            fits = note.copy and main.room_for(needed, self._index, users) == len(needed)
            lines += note.copy if fits else []
            self.without_room += [note.item] if note.copy and not fits else []
            if earlier.get(name) != (note.copy if fits else None):
                self.recopied.append(note.item)
        return lines if lines or earlier else None


def _lines_with_credentials(text: str) -> set[str]:
    """Scan the text as a whole, since a value's label may be on another line."""
    if not find_secret(text):
        return set()
    return set(text.split("\n")) - set(mask_secrets(text, waivers=True).split("\n"))


class _Text:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._before = files.read_if_present(path) or b""
        self._bom = codecs.BOM_UTF8 if self._before.startswith(codecs.BOM_UTF8) else b""
        text = self._before.decode("utf-8-sig")
        self.newline = newline_of(text)
        self.lines = lines_of(text)
        self._with_credentials = _lines_with_credentials(self.text)

    @property
    def text(self) -> str:
        return with_plain_line_ends("".join(self.lines))

    @property
    def first_body_line(self) -> int:
        return self.text.count("\n") - frontmatter.split(self.text)[1].count("\n")

    def loaded(self, index: IndexFile) -> Counter[str]:
        """Return the user's lines that the agent loads, with how often each occurs."""
        last = last_loaded_line(self.text, index)
        own = (number for number, line in index_text.own_lines(self.text) if line.strip())
        return Counter(self.lines[number - 1] for number in own if number <= last)

    def take(self, numbers: range) -> list[str]:
        span = slice(numbers.start - 1, numbers.stop - 1)
        taken, self.lines[span] = self.lines[span], []
        return [line.rstrip("\r\n") for line in taken]

    def rewrite(self, note: Note, body: str) -> bool:
        """Replace a section's facts. Return False and change nothing if more would change."""
        if self._with_credentials:  # no snapshot has this file, so the old facts would be lost
            return False
        before = {each.key: each for each in sections(self.text)}
        section = before.get(note.section or "")
        if section is None or digest(section.text) != note.hash:
            return False
        said = [number for number, line in section.lines if line.strip()]
        old = {number for number, _ in section.lines if said[0] <= number <= said[-1]}
        kept = [line for number, line in enumerate(self.lines, 1) if number not in old]
        kept[said[0] - 1 : said[0] - 1] = [line + self.newline for line in body.split("\n")]
        expected = {key: each.text for key, each in before.items()} | {section.key: body}
        after = {each.key: each.text for each in sections(with_plain_line_ends("".join(kept)))}
        if after == expected:
            self.lines = kept
        return after == expected

    def drop(self, ours: set[str], gone: set[str]) -> None:
        self.lines = [
            line
            for line in self.lines
            if line.rstrip("\r\n") in self._with_credentials
            or (line.rstrip("\r\n") not in ours and index_text.pointer_target(line) not in gone)
        ]

    def room_for(self, lines: list[str], index: IndexFile, after: list[str] | None = None) -> int:
        """Return how many of `lines` would be loaded if appended to the file, or to `after`."""
        text = with_plain_line_ends("".join(self.lines if after is None else after))
        visible = index_text.visible_lines(text.removesuffix("\n")) if text else []
        taken = [line + self.newline for _, line in visible]
        room = index.characters - utf16_length("".join(taken)) - len(self.newline)
        for count, line in enumerate(lines):
            room -= utf16_length(line + self.newline)
            if room < 0 or len(taken) + count >= index.lines:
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
