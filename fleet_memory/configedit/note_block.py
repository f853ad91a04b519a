"""Our marked block in an instruction file."""

from __future__ import annotations

import re

from fleet_memory.core.errors import ConfigUnusable
from fleet_memory.core.text import newline_of

BEGIN = "<!-- fleet-memory:begin -->"
END = "<!-- fleet-memory:end -->"
_MARKER = re.compile(rf"^(?:{BEGIN}|{END})(?=[ \t]*\r?$)", re.MULTILINE)


def with_block(text: str, note: str) -> str:
    newline = newline_of(f"{text}\n")  # a last CR makes a CRLF of the line end that we add
    block = f"{BEGIN}\n{note.strip()}\n{END}".replace("\n", newline)
    if spans := _spans(text):
        start, end = spans[0]
        return text[:start] + block + text[end:]
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return f"{text}{gap}{block}{newline}"


def without_block(text: str) -> str:
    newline = newline_of(text)
    for start, end in reversed(_spans(text)):
        before, after = text[:start], text[end:].removeprefix(newline)
        if before.endswith(newline * 2) and (not after or after.startswith(newline)):
            before = before.removesuffix(newline)
        text = before + after
    return text


def has_block(text: str) -> bool:
    return bool(_spans(text))


def _spans(text: str) -> list[tuple[int, int]]:
    markers = list(_MARKER.finditer(text))
    for position, marker in enumerate(markers):
        expected = END if position % 2 else BEGIN
        if marker[0] != expected or (expected == BEGIN and marker is markers[-1]):
            line = text.count("\n", 0, marker.start()) + 1
            raise ConfigUnusable(f"the fleet-memory marker on line {line} has no partner")
    pairs = zip(markers[::2], markers[1::2], strict=True)
    return [(begin.start(), end.end()) for begin, end in pairs]
