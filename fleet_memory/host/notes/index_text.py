"""Telling pointers from facts in an index file such as MEMORY.md."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import quote, unquote

from fleet_memory.core import frontmatter
from fleet_memory.core.headings import fenced, level_of
from fleet_memory.core.note_text import heading_of
from fleet_memory.core.text import shorten

OVERFLOW_NAME = "fleet-memory-index.md"
"""A second index, for the pointers that the agent's load limit leaves no room for."""

_LINK = re.compile(r"\[((?:\\.|[^\[\]\\]|\[[^\[\]]*\])*)\]\(<?((?:[^()<>]|\([^()]*\))+)>?\)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])?\s*(?:\*\*)?")
_LONGEST_POINTER = 4_000
_HINT_CHARACTERS = 150
_SENTENCE_WORDS = 5


class Section(NamedTuple):
    """The facts under one heading, with their line numbers."""

    key: str
    heading: str
    lines: list[tuple[int, str]]

    @property
    def text(self) -> str:
        return "\n".join(line for _, line in self.lines).strip("\n").rstrip()


def linked_notes(line: str) -> list[str]:
    """The notes that a line links to, as paths from the index's folder."""
    if len(line) > _LONGEST_POINTER:
        return []
    return [target for link in _LINK.finditer(line) if (target := _note_path(link[2]))]


def pointer_target(line: str) -> str | None:
    """The note, if the line is one link to it with at most a hint."""
    bullet = _BULLET.match(line)
    targets = linked_notes(line)
    link = _LINK.match(line, bullet.end() if bullet else 0) if len(targets) == 1 else None
    return targets[0] if link and _note_path(link[2]) and not _leaves(targets[0]) else None


def pointer_line(name: str, file_name: str, description: str) -> str:
    title = re.sub(r"([\[\]\\])", r"\\\1", name)
    target = re.sub(r"[\s()<>%#]", lambda char: quote(char[0]), file_name)
    # A link in the hint would make the line read as a fact, to be imported again.
    hint = shorten(description, _HINT_CHARACTERS).replace("](", "] (")
    return f"- [{title}]({target}) — {hint}"


def sections(text: str) -> list[Section]:
    """What the file says itself, as opposed to what it points to."""
    body = frontmatter.split(text)[1]
    first = text.count("\n") - body.count("\n") + 1
    lines = body.split("\n")
    code = fenced(lines)
    found = [Section("", "", [])]
    seen: Counter[str] = Counter()
    for at, line in enumerate(lines):
        if at not in code and (heading := heading_of(line)):
            seen[heading] += 1
            key = heading if seen[heading] == 1 else f"{heading} ({seen[heading]})"
            stands_alone = len(heading.split()) >= _SENTENCE_WORDS and _heads_nothing(lines, at)
            found.append(Section(key, heading, [(first + at, line)] if stands_alone else []))
        elif at in code or not _only_points(line):
            found[-1].lines.append((first + at, line))
    return [section for section in found if _says_something(section.text)]


def _heads_nothing(lines: list[str], at: int) -> bool:
    """Then a long heading below the title is a fact in itself."""
    following = next((lines[i] for i in range(at + 1, len(lines)) if lines[i].strip()), "#")
    return level_of(lines[at]) > 1 and 0 < level_of(following) <= level_of(lines[at])


def _only_points(line: str) -> bool:
    if pointer_target(line):
        return True
    links = _LINK.findall(line) if linked_notes(line) else []
    all_notes = bool(links) and all(_note_path(target) for _, target in links)
    return all_notes and not _says_something(_LINK.sub("", _BULLET.sub("", line, count=1)))


def _says_something(text: str) -> bool:
    return any(
        char.isalnum()
        for line in text.split("\n")
        if not (line.strip().startswith("<!--") and line.strip().endswith("-->"))
        for char in line
    )


def _note_path(target: str) -> str:
    path = unquote(target.partition("#")[0].partition(' "')[0].strip())
    return posixpath.normpath(path) if "://" not in path and path.lower().endswith(".md") else ""


def _leaves(path: str) -> bool:
    return path.startswith(("../", "/", "~"))
