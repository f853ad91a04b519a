"""The importer for Aside's pages. Only what a page says under `## Current` is memory."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import first_line, split_at_headings, split_front_matter

_SECTION_BYTES = 16 * 1024
_PAGE_BYTES = 256 * 1024
_SECTIONS = 128
_NAME_CHARACTERS = 128
_DAILY_LOGS = "episodic"
_BRIEFINGS = ("memory.md", "user.md", "taxonomy.md")


class Aside(plugin.Source):
    name = "aside"
    title = "Aside"

    def find_stores(
        self, machine: plugin.Machine, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return _stores(machine.home.glob(".aside/u/*/memory/*"))

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[plugin.NoteStore]:
        is_root = any(os.path.exists(path / name) for name in (_DAILY_LOGS, "TAXONOMY.md", "agent"))
        accounts = [*path.glob("u/*/memory/*"), *path.glob("memory/*")]
        return _stores(accounts or (path.iterdir() if is_root else [path]))

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        taken = 0
        for page in plugin.read_texts(store.folder, _PAGE_BYTES):
            if page.path.name.lower() in _BRIEFINGS:
                continue
            for note in _sections(page):
                taken += not note.problem
                if taken > _SECTIONS and not note.problem:
                    note = replace(note, problem=f"Its folder has over {_SECTIONS} sections.")
                yield note


def _stores(folders: Iterable[Path]) -> Iterator[plugin.NoteStore]:
    for folder in sorted(folders):
        if os.path.isdir(folder) and folder.name != _DAILY_LOGS and folder.name[:1] != ".":
            has_account = folder.parent.name == "memory" and folder.parts[-4:-3] == ("u",)
            label = f"{folder.parts[-3]}/{folder.name}" if has_account else ""
            if folder.name == "projects":
                yield plugin.NoteStore(
                    folder, label=label, only_scope=True, needs_confirmation=True
                )
            else:
                yield plugin.NoteStore(folder, scope=plugin.Scope.USER, label=label)


def _sections(page: plugin.NoteText) -> Iterator[plugin.Note]:
    if page.problem:
        yield page.as_note()
        return
    front, body = split_front_matter(page.text)
    title = front.text("title") or front.text("name") or page.path.stem
    is_current, has_current, has_loose_text = False, False, False
    seen: Counter[str] = Counter()
    notes = []
    for heading, level, text in split_at_headings(body, 3):
        if level < 3:
            is_current = level == 2 and heading.lower() == "current"
            has_current |= is_current
            has_loose_text |= is_current and bool(text.strip())
        elif is_current:
            seen[heading] += 1
            notes.append(_section(page.path, title, heading, seen[heading], text))
    if not has_current:
        yield plugin.Note.invalid(page.path, "It has no `## Current` heading.")
    elif has_loose_text and not notes:
        yield plugin.Note.invalid(page.path, "Its `## Current` has text, but no `###` headings.")
    elif has_loose_text:
        notes[0] = replace(notes[0], caveat="The page's text above its first `###` is left out.")
    yield from notes


def _section(path: Path, title: str, heading: str, occurrence: int, text: str) -> plugin.Note:
    name = f"{title}: {heading}"
    name = name if len(name) <= _NAME_CHARACTERS else heading[:_NAME_CHARACTERS]
    key = f"{heading} {occurrence}"
    if (size := len(text.encode())) > _SECTION_BYTES:
        problem = f"The section has {size:,} bytes, over the limit of {_SECTION_BYTES:,} (16 KiB)."
        return plugin.Note.invalid(path, problem, name, key)
    return plugin.Note.part_of(path, key, plugin.Content(name, first_line(text) or heading, text))


@plugin.hookimpl
def fleet_memory_sources() -> Iterable[plugin.Source]:
    return [Aside()]
