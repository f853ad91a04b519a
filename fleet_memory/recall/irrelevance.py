"""Keeping a memory from the occasions for which the user has said that it is not relevant."""

import itertools
import os
from collections.abc import Sequence

from fleet_memory.core import words
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.paths import is_absolute
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.recall.relevance import Occasion
from fleet_memory.store.irrelevance import CALL, PROMPT
from fleet_memory.store.store import Store

_LONGEST_GIST = 240


def gist_of(call: ToolCall) -> str:
    """Return a call's programs and its first file in the working copy, and no other argument."""
    within = (p for p in call.paths if not (is_absolute(p) or p.startswith(("~", ".."))))
    # Of a command's words, only the disk can tell a path from a key or an address.
    files = (p for p in within if call.verb != "Run" or os.path.lexists(f"{call.root}/{p}"))
    return " ".join([*call.programs[:3], *itertools.islice(files, 1)])[:_LONGEST_GIST]


def shared_words(memory: Memory, occasion: Occasion) -> set[str]:
    return set(occasion.terms).intersection(words.terms(memory.content.wording, most=None))


def ruled_out(
    store: Store, memories: Sequence[Memory], occasion: Occasion, scope_refs: Sequence[ScopeRef]
) -> set[str]:
    """Return the ids of those that were not relevant here for this call, or for such a prompt.

    A prompt is such a one unless it shares a further word with the memory.
    """
    by_id, found = {each.id: each for each in memories}, set()
    places, call = {each.key for each in scope_refs}, occasion.call or occasion.failed
    for memory_id, place, kind, subject in store.irrelevance.of(list(by_id)):
        if call:
            fits = (kind, subject) == (CALL, gist_of(call))
        else:
            fits = kind == PROMPT and shared_words(by_id[memory_id], occasion) <= {
                *subject.split("\n")
            }
        if fits and place in places:
            found.add(memory_id)
    return found
