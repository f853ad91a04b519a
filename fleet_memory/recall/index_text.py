"""Rendering an index's layout as text, split into parts that fit an agent's cap on a hook."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from fleet_memory.core.text import lines_of
from fleet_memory.recall.frame import CAUTION, CLOSE, OPEN, escape_entry_headings, inert, warning
from fleet_memory.recall.index_layout import Candidate, Layout, Tier, tags_of
from fleet_memory.store.index_candidates import PREFERENCE_TYPES

_TOOLS_HINT = " memory_read gives one in full; memory_search finds others."
_KEPT_TOGETHER = 1_500


class Block(NamedTuple):
    """Lines under one heading. If they continue into another part, the heading is repeated."""

    heading: str
    text: str


def blocks_of(layout: Layout, has_tools: bool) -> Iterator[Block]:
    shown = ""
    for each, text in sorted(layout.texts.items(), key=lambda pair: pair[0].order):
        memory, group = each.memory, _group(each)
        lead = f"\n# {group or 'More'}\n" if group != shown else ""
        shown = group
        rest = (
            "memory_read has the rest" if has_tools else f"the rest is in {each.file or 'memory'}"
        )
        cut = "" if layout.is_whole(each) else f"\n[Cut for size; {rest}.]"
        heading = f"{lead}\n## {memory.name} {tags_of(memory)}{warning(memory)}\n"
        yield Block(inert(heading), inert(f"{escape_entry_headings(text)}{cut}\n"))
    groups: dict[tuple[int, str], list[str]] = {}
    for each in sorted(layout.lines, key=_reading_order):
        groups.setdefault((_reading_order(each)[0], _group(each)), []).append(layout.lines[each])
    previous = None if layout.texts else ""
    for (_, group), lines in groups.items():
        title = f"\n# {group or 'More'}, one memory a line\n" if group != previous else ""
        previous = group
        yield Block(inert(title), "".join(f"{line}\n" for line in lines))
    if layout.named:
        names = [each.memory.name for each in layout.named]
        rows = ("; ".join(names[at : at + 10]) for at in range(0, len(names), 10))
        yield Block("\n# By name only\n", inert("".join(f"{row}\n" for row in rows)))
    if layout.left_out:
        yield Block("", f"({layout.left_out:,} more left out for size.)\n")


def parts_of(
    blocks: Sequence[Block], has_tools: bool, cap: float, size: Callable[[str], float]
) -> list[str]:
    """Split the blocks into framed parts, each at most `cap` as measured by `size`."""
    opening = f"{OPEN}Saved memories. {CAUTION}{_TOOLS_HINT if has_tools else ''}\n"
    room = cap - size(opening + CLOSE)
    parts, left = [""], room
    for heading, text in blocks:
        length = size(heading + text)
        pieces = [text] if length <= max(left, min(room, _KEPT_TOGETHER)) else lines_of(text)
        lead = heading
        for piece in _within(pieces, room - size(heading), size):
            if (needed := size(lead + piece)) > left:
                parts.append("")
                lead, left, needed = heading, room, size(heading + piece)
            parts[-1] += lead + piece
            lead, left = "", left - needed
    return [opening + part + CLOSE for part in parts if part]


def _within(pieces: Iterable[str], room: float, size: Callable[[str], float]) -> Iterator[str]:
    """Split each piece larger than `room` in halves until it fits, at a space if possible."""
    for piece in pieces:
        if size(piece) <= room or len(piece) < 4:
            yield piece
        else:
            middle = piece.rfind(" ", len(piece) // 4, len(piece) // 2) + 1 or len(piece) // 2
            yield from _within([piece[:middle], piece[middle:]], room, size)


def _group(candidate: Candidate) -> str:
    return candidate.entry.heading if candidate.entry else ""


def _reading_order(candidate: Candidate) -> tuple[int, float]:
    if candidate.tier <= Tier.PINNED_SECTION:
        return 0, candidate.tier
    return 1 if candidate.memory.type in PREFERENCE_TYPES else 2, candidate.order[1]
