"""Line-by-line diffs, each line labelled so that a page can colour it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.core.diffs import LineMatcher, content_as_text
from fleet_memory.core.memory import Content
from fleet_memory.core.text import printable

_KINDS = {"+": "added", "-": "removed", "~": "changed", "@": "gap"}


class Line(NamedTuple):
    kind: str
    text: str


def diff_lines(diff: str) -> list[Line]:
    lines = printable(diff).splitlines()
    lines = lines[1:] if lines and lines[0].startswith("@@") else lines
    return [Line(_KINDS.get(x[:1], ""), "⋯" if x.startswith("@@") else x) for x in lines]


def side_by_side(
    ours: Content | None, theirs: Content | None, link_names: Mapping[str, str]
) -> tuple[list[Line], list[Line]]:
    one, other = (
        printable(content_as_text(each, link_names)).splitlines() for each in (ours, theirs)
    )
    left: list[Line] = []
    right: list[Line] = []
    for tag, start, end, other_start, other_end in LineMatcher(one, other).get_opcodes():
        kind = "" if tag == "equal" else "changed"
        left += (Line(kind, text) for text in one[start:end])
        right += (Line(kind, text) for text in other[other_start:other_end])
    return left, right
