"""Keeping a memory from the occasions for which the user has said that it is not relevant."""

from collections.abc import Sequence

from fleet_memory.core import words
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.recall.relevance import Occasion
from fleet_memory.store.irrelevance import CALL, PROMPT
from fleet_memory.store.store import Store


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
            fits = (kind, subject) == (CALL, call.gist)
        else:
            fits = kind == PROMPT and shared_words(by_id[memory_id], occasion) <= {
                *subject.split("\n")
            }
        if fits and place in places:
            found.add(memory_id)
    return found
