"""Finding near-duplicate memories by the overlap of their words."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleet_memory.core import words
from fleet_memory.core.memory import Memory
from fleet_memory.upkeep.findings import DUPLICATE, LintFinding

_ALIKE = 0.7
"""The least share of their words that two memories must have in common to be duplicates."""
_FEWEST_WORDS = 4
_MOST_COMPARED = 200


def near_duplicates(memories: Sequence[Memory]) -> Iterator[LintFinding]:
    """Report the newer of each near-duplicate pair. Only those sharing a rare word can match."""
    ordered = sorted(memories, key=lambda memory: memory.created)
    terms = [set(words.terms(memory.body or memory.description, None)) for memory in ordered]
    frequency = Counter(term for each in terms for term in each)
    having: dict[str, list[int]] = defaultdict(list)
    for position, (memory, own) in enumerate(zip(ordered, terms, strict=True)):
        if len(own) < _FEWEST_WORDS:
            continue
        by_rarity = sorted(own, key=lambda term: (frequency[term], term))
        rarest = by_rarity[: len(own) - math.ceil(_ALIKE * len(own)) + 1]
        older = sorted({at for term in rarest for at in having[term][:_MOST_COMPARED]})
        for other, theirs in ((ordered[at], terms[at]) for at in older):
            # An agent must not learn the name of a memory that is hidden from it.
            if other.agents in ((), memory.agents) and _are_alike(own, theirs):
                yield LintFinding(memory, DUPLICATE, f"it nearly repeats {other.name}", other.id)
                break
        for term in rarest:
            having[term].append(position)


def _are_alike(one: set[str], other: set[str]) -> bool:
    """Return whether two word sets nearly match. Differing numbers, such as ports, rule it out."""
    differing = one ^ other
    both_have_numbers = all(any(map(str.isdigit, "".join(s & differing))) for s in (one, other))
    return len(one & other) >= _ALIKE * len(one | other) and not both_have_numbers
