"""Merging two changes to one memory, given the revision that both started from."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fleet_memory.core import properties
from fleet_memory.core.diffs import LineMatcher, common_start
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.memory import Content, Link

Value = TypeVar("Value")


class MergeConflict(Exception):
    """Both sides changed the same part of a memory in different ways."""


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[str]


def merged(base: Content | None, ours: Content, theirs: Content) -> Content:
    if base is None:
        if ours.plain_body != theirs.plain_body or ours.description != theirs.description:
            raise MergeConflict
        base = Content(theirs.name, theirs.description, theirs.body, theirs.type)
    return Content._make(_merged_field(name, base, ours, theirs) for name in Content._fields)


def merge_fields(chosen: Content, base: Content | None, ours: Content, theirs: Content) -> Content:
    """Return `chosen` with both sides' changes to other fields merged in, unless they conflict."""
    if base is None:
        return chosen
    for name in set(Content._fields) - {"description", "body"}:
        with contextlib.suppress(MergeConflict):
            chosen = chosen._replace(**{name: _merged_field(name, base, ours, theirs)})
    return chosen


def _merged_field(name: str, *sides: Content) -> Any:
    if rule := _RULES.get(name):
        return rule(*sides)
    return _either(*(getattr(side, name) for side in sides))


def _either(base: Value, ours: Value, theirs: Value) -> Value:
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    raise MergeConflict


def _links(*sides: Content) -> tuple[Link, ...]:
    base, ours, theirs = (side.links for side in sides)
    dropped = set(base) - (set(ours) & set(theirs))
    return tuple(link for link in dict.fromkeys(theirs + ours) if link not in dropped)


def _properties(*sides: Content) -> str:
    base, ours, theirs = (FrontMatter(side.properties).entries() for side in sides)
    entries = (_either(base.get(key), ours.get(key), theirs.get(key)) for key in theirs | ours)
    return properties.join_entries(filter(None, entries))


def _body(base: Content, ours: Content, theirs: Content) -> str:
    """Merge two bodies by line.

    Unlike git, this merges changes to adjacent lines and two additions at one spot, since each line
    is a fact.
    """
    if ours.plain_body in (base.plain_body, theirs.plain_body):
        return theirs.body
    if theirs.plain_body == base.plain_body:
        return ours.body
    old = base.plain_body.split("\n") if base.plain_body else []
    lines: list[str] = []
    last = _Hunk(0, 0, [])
    for hunk in sorted(_hunks(old, theirs) + _hunks(old, ours), key=lambda each: each[:2]):
        if hunk == last:
            continue
        if hunk.start < last.end:
            raise MergeConflict
        added = hunk.lines
        if hunk[:2] == last[:2]:
            added = added[common_start(added, last.lines) :]
            # An ending that both added stands once, after what each added before it.
            shared_end = common_start(added[::-1], last.lines[::-1])
            del lines[len(lines) - shared_end :]
        lines += old[last.end : hunk.start] + added
        last = hunk
    return "\n".join(lines + old[last.end :])


def _hunks(old: list[str], changed: Content) -> list[_Hunk]:
    new = changed.plain_body.split("\n") if changed.plain_body else []
    return [
        _Hunk(start, end, new[first:last])
        for kind, start, end, first, last in LineMatcher(old, new).get_opcodes()
        if kind != "equal"
    ]


_RULES: dict[str, Callable[..., Any]] = {"body": _body, "links": _links, "properties": _properties}
"""The fields that merge piece by piece. In any other, two different changes conflict."""
