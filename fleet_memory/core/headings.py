"""Cutting Markdown at its headings."""

import re
from typing import NamedTuple

from fleet_memory.core.note_text import heading_of

_FENCE = re.compile(r" {0,3}(```|~~~)")


class Part(NamedTuple):
    heading: str
    level: int
    """The heading's level, 1 to 6; 0 for the text before the first heading."""
    text: str


def parts_of(text: str, deepest: int) -> list[Part]:
    """Split Markdown at headings of levels 1 to `deepest`. The first part has no heading."""
    lines = text.split("\n")
    code = fenced_lines(lines)
    prose = ((at, line) for at, line in enumerate(lines) if at not in code)
    starts = [at for at, line in prose if heading_of(line) and level_of(line) <= deepest]
    parts = []
    for start, end in zip([-1, *starts], [*starts, len(lines)], strict=True):
        title = lines[start] if start >= 0 else ""
        below = "\n".join(lines[start + 1 : end]).strip("\n").rstrip()
        parts.append(Part(heading_of(title), level_of(title), below))
    return parts


def level_of(line: str) -> int:
    return len(line.lstrip()) - len(line.lstrip().lstrip("#"))


def fenced_lines(lines: list[str]) -> set[int]:
    """Return the indexes of the lines in fenced code blocks.

    An unclosed fence is ignored, since it would swallow all that follows.
    """
    inside: set[int] = set()
    opened, fence = 0, ""
    for at, line in enumerate(lines):
        if marker := _FENCE.match(line):
            if not fence:
                opened, fence = at, marker[1]
            elif marker[1] == fence:
                inside.update(range(opened, at + 1))
                fence = ""
    return inside
