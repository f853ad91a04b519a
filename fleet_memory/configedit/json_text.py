"""Changing one value in JSON text and no other byte, in the style that the file already has."""

import json
import re
from typing import Any, NamedTuple

from fleet_memory.configedit.values import Steps
from fleet_memory.core.errors import ConfigUnusable
from fleet_memory.core.text import newline_of

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def parse(text: str) -> Any:
    try:
        return json.loads(text) if text.strip(" \t\r\n") else {}
    except json.JSONDecodeError as error:
        raise ConfigUnusable(f"line {error.lineno} is not valid JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise ConfigUnusable("it is nested too deeply, or holds too long a number") from None


def set_value(text: str, path: Steps, value: Any) -> str:
    """Return the JSON text with `value` set at `path`. A list index one past the end appends."""
    if not text.strip(" \t\r\n"):
        text = "{}" + (text or "\n")
    start, end, written = splice_to_set(text, path, value)
    return text[:start] + written + text[end:]


def splice_to_set(text: str, path: Steps, value: Any) -> tuple[int, int, str]:
    """Return the span to replace, and its new text."""
    at = _skip(text, 0)
    for depth, step in enumerate(path):
        member = _find(text, at, step)
        if member is None:
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            at, added = _insertion(text, at, step, value)
            return at, at, added
        at = member.value_start
    end = _DECODER.raw_decode(text, at)[1]
    one_line = "\n" not in text[at:end]
    return at, end, _render(text, value, None if one_line else margin_at(text, at))


def delete(text: str, path: Steps) -> str:
    start, _, _, end = span_to_delete(text, path)
    return text[:start] + text[end:]


def span_to_delete(text: str, path: Steps) -> tuple[int, int, int, int]:
    """Return where the text to delete starts, where the member starts and ends, and its end."""
    at = _skip(text, 0)
    for step in path:
        if (found := _find(text, at, step)) is None:
            return 0, 0, 0, 0
        doomed, opening, at = found, at, found.value_start
    members, close = _members(text, opening)
    if position := members.index(doomed):
        start, end = members[position - 1].end, doomed.end
    else:
        start, end = (doomed.start, members[1].start) if members[1:] else (opening + 1, close)
    return start, doomed.start, doomed.end, end


def _skip(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """Return the members of the object or array at `opening`, and its closing offset."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        start, key = at, len(members)
        if text[opening] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = _skip(text, _skip(text, at) + 1)
        end = _DECODER.raw_decode(text, at)[1]
        members.append(_Member(key, start, at, end))
        at = _skip(text, end)
        if text[at] == ",":
            at = _skip(text, at + 1)
    return members, at


def _find(text: str, opening: int, key: str | int) -> _Member | None:
    # Of two equal keys, the last is the one that counts.
    return next((m for m in reversed(_members(text, opening)[0]) if m.key == key), None)


def _insertion(text: str, opening: int, key: str | int, value: Any) -> tuple[int, str]:
    members, close = _members(text, opening)
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    if members:
        last = members[-1]
        gap = text[len(text[: last.start].rstrip(" \t\r\n")) : last.start]
        margin = margin_at(text, last.start) if "\n" in gap else None
        gap = gap if margin is None else newline_of(text) + margin
        return last.end, f",{gap}{label}{_render(text, value, margin)}"
    if "\n" not in text.strip(" \t\r\n") and text[:opening].strip():
        return opening + 1, f"{label}{_render(text, value, None)}"
    outer, newline = margin_at(text, opening), newline_of(text)
    margin = outer + _indent_unit(text)
    closing = "" if "\n" in text[opening:close] else newline + outer
    return opening + 1, f"{newline}{margin}{label}{_render(text, value, margin)}{closing}"


def margin_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_unit(text: str) -> str:
    first = re.search(r'\n([ \t]+)"', text)
    return first[1] if first else "  "


def _render(text: str, value: Any, margin: str | None) -> str:
    """Return `value` as JSON in the file's style, indented by `margin`; on one line if None."""
    if margin is None:
        return json.dumps(value, ensure_ascii=False)
    lines = json.dumps(value, ensure_ascii=False, indent=_indent_unit(text))
    return lines.replace("\n", newline_of(text) + margin)
