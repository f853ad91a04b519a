"""The part of a body that shows why it was found."""

from __future__ import annotations

from collections.abc import Sequence

from fleet_memory.core.memory import Memory
from fleet_memory.core.text import shorten
from fleet_memory.recall.semantic_client import Similarity

_STEM = 5
_LEAD = 40


def passage(memory: Memory, terms: Sequence[str], near: Similarity | None, size: int) -> str:
    """Return the body from its best line on: the one with most `terms` in the nearest chunk."""
    body = memory.body
    if len(body) <= size:
        return body.strip()
    stems = [term[:_STEM] for term in terms]
    start, end = (near.start, near.end) if near and near.end else (0, len(body))
    best, most, at = start, 0, start
    for line in body[start:end].split("\n"):
        lowered = line.lower()
        found = [position for stem in stems if (position := lowered.find(stem)) >= 0]
        if len(found) > most:
            far_in = min(found) > size // 2
            best, most = at + (min(found) - _LEAD if far_in else 0), len(found)
        at += len(line) + 1
    if near and end - start <= size:
        best = start  # the whole chunk fits
    return ("…" if best else "") + shorten(body[best:].strip(), size - 1)


def snippet(memory: Memory, terms: Sequence[str], near: Similarity | None, size: int = 200) -> str:
    return " ".join(passage(memory, terms, near, size).split()).removeprefix("- ")
