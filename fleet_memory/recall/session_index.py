"""The index that a session starts with: one line a memory, within a size cap."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fleet_memory.core.memory import Memory
from fleet_memory.core.text import shorten, utf16_length
from fleet_memory.recall.frame import CAUTION, CLOSE, OPEN, inert, warning
from fleet_memory.store.caller import Caller
from fleet_memory.store.store import Store

_TOOLS_HINT = " memory_read gives one in full; memory_search finds others."
_LEFT_OUT = "({:,} more left out for size.)\n"
_DESCRIPTION_CHARACTERS = 200
_FIRST_FETCH = 64


class SessionIndex(NamedTuple):
    text: str
    """Empty when nothing is saved."""
    memory_ids: list[str]


def index_line(memory: Memory, *more_tags: str) -> str:
    tags = [memory.scope, *([memory.type] if memory.type != memory.scope else [])]
    tags += ["pinned"] if memory.pinned else []
    tags += ["built"] if memory.is_built else []
    description = shorten(memory.description, _DESCRIPTION_CHARACTERS)
    return inert(
        f"- {memory.name} [{', '.join([*tags, *more_tags])}]: {description}{warning(memory)}"
    )


def session_index(
    store: Store,
    caller: Caller,
    budget: int,
    size: Callable[[str], float] = utf16_length,
    has_tools: bool = True,
) -> SessionIndex:
    """Pinned first, then the most recently changed."""
    places = store.places(caller)
    total = store.records.count(places, caller.agent)
    opening = f"{OPEN}Saved memories, one a line. {CAUTION}{_TOOLS_HINT if has_tools else ''}\n"
    room = budget - size(opening + _LEFT_OUT.format(total) + CLOSE)

    def fitting(memories: Sequence[Memory]) -> int:
        left = room
        for count, memory in enumerate(memories):
            left -= size(f"{index_line(memory)}\n")
            if left < 0:
                return count
        return len(memories)

    wanted = _FIRST_FETCH
    while True:
        found = store.records.ranked(places, caller.agent, wanted)
        chosen = found[: fitting([record.memory for record in found])]
        if len(chosen) < wanted:
            break
        wanted *= 3
    memories = [r.memory for r in store.verified(chosen) if r.memory.visible_to(caller.agent)]
    # A hand edit adopted just now may have made a line longer.
    listed = memories[: fitting(memories)]
    left_out = total - (len(chosen) - len(memories)) - len(listed)
    if not (listed or left_out):
        return SessionIndex("", [])
    lines = "".join(f"{index_line(memory)}\n" for memory in listed)
    text = opening + lines + (_LEFT_OUT.format(left_out) if left_out else "") + CLOSE
    return SessionIndex(text, [memory.id for memory in listed])
