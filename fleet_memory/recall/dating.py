"""Dates for memories that may disagree, so that a model can tell which is the later word."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence

from fleet_memory.core import clock
from fleet_memory.core.findings import LESSON
from fleet_memory.core.memory import Memory
from fleet_memory.core.quotation import words_of
from fleet_memory.core.words import STOP_WORDS, plain_words

_FORMATS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")
_LOOKED_AT = 200
_MOST_SHARERS = 6
_LEAST_SHARE = 0.3


def date_among(memory: Memory, others: Sequence[Memory]) -> str:
    """Return a memory's date, with as much of the time as sets it apart from the others."""
    gaps = (abs(int(each.updated) - int(memory.updated)) for each in others)
    gap = min(filter(None, gaps), default=clock.DAY)
    precision = (gap < clock.DAY) + (gap < clock.MINUTE)
    return time.strftime(_FORMATS[precision], time.gmtime(memory.updated))  # as in a capture


def age_among(memory: Memory, others: Sequence[Memory]) -> str:
    """Return a memory's age, or its date if an age would not tell it from one of the others."""
    age = clock.age(memory.updated)
    alike = [
        e for e in others if e.id != memory.id and e.type != LESSON and clock.age(e.updated) == age
    ]
    is_apart = any(int(each.updated) != int(memory.updated) for each in alike)
    return date_among(memory, alike) if is_apart and memory.type != LESSON else age


def on_one_subject(memories: Sequence[Memory]) -> dict[str, list[Memory]]:
    """Return for each memory, by id, the others that share much of its rarer words."""
    terms = [_terms(each) for each in memories]
    sharers: dict[str, list[int]] = {}
    for at, own in enumerate(terms):
        for term in own:
            sharers.setdefault(term, []).append(at)
    rare = (each for each in sharers.values() if 1 < len(each) <= _MOST_SHARERS)
    shared = Counter(pair for each in rare for pair in itertools.combinations(each, 2))
    found: dict[str, list[Memory]] = {}
    for (one, other), count in shared.items():
        if count >= _LEAST_SHARE * min(len(terms[one]), len(terms[other])):
            found.setdefault(memories[one].id, []).append(memories[other])
            found.setdefault(memories[other].id, []).append(memories[one])
    return found


def _terms(memory: Memory) -> set[str]:
    return plain_words(f"{memory.name} {words_of(memory.description)[:_LOOKED_AT]}") - STOP_WORDS
