"""Ranked search over what a caller can see."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Memory, Place, Scope
from fleet_memory.recall.ranking import Candidate, Inquiry, Patience, with_standing
from fleet_memory.recall.snippets import snippet
from fleet_memory.store import lookup, words
from fleet_memory.store.caller import Caller
from fleet_memory.store.filters import Filters
from fleet_memory.store.records import Record
from fleet_memory.store.store import Store

DEFAULT_LIMIT = 10
AT_LEISURE = Patience(answer=10.0, start=10.0, embedding=5.0)
_SHORTLIST = 40
_RELATED = 0.2
"""With no word in common and a cosine below this, a memory is no result."""


class Query(NamedTuple):
    text: str
    limit: int = DEFAULT_LIMIT
    scope: Scope | None = None
    filters: Filters = Filters()


class Hit(NamedTuple):
    memory: Memory
    snippet: str

    def to_json(self) -> dict[str, Any]:
        age = clock.age(self.memory.updated)
        return self.memory.to_json() | {"snippet": self.snippet, "age": age}


class Results(NamedTuple):
    hits: list[Hit]
    shortfall: str = ""
    """Why the search could not use all it has, if so. An empty result then proves nothing."""

    @property
    def complete(self) -> bool:
        return not self.shortfall

    @property
    def memories(self) -> list[Memory]:
        return [hit.memory for hit in self.hits]


def search(
    store: Store,
    caller: Caller,
    env: Mapping[str, str],
    query: Query,
    patience: Patience = AT_LEISURE,
) -> Results:
    text, limit = query.text.strip(), query.limit
    if not text:
        raise InvalidInput("The query is empty. Give some words, or * to list.")
    if limit < 1:
        raise InvalidInput("The limit must be at least 1.")
    places = store.places(caller, query.scope)
    named = _by_pattern(store, caller, query, places)
    may_be_a_question = "*" not in text and "?" not in text.rstrip("?")
    if (named and not may_be_a_question) or text == "*":
        return Results(_hits(store, caller, query, [Candidate(r, 0, None) for r in named], []))
    # Some may turn out hidden or withheld, so more are asked for than are wanted.
    inquiry = Inquiry(
        store, env, text, places, max(_SHORTLIST, limit + 20), patience, query.filters
    )
    terms = words.terms(text)
    word_scores = inquiry.word_scores(terms)
    exact = [
        Candidate(r, 0, None) for r in named or lookup.candidates(store, caller, text, query.scope)
    ]
    candidates: list[Candidate] = []
    for score, number, near in inquiry.scores(word_scores):
        if len(candidates) == limit + 3:
            break
        related = number in word_scores or (terms and near and near.cosine >= _RELATED)
        record = store.records.numbered(number) if related else None
        record = next(iter(store.verified([record])), None) if record else None
        if record and _admits(caller, query, record) and record.memory.place in places:
            candidates.append(Candidate(record, score, near))
    ranked = exact + with_standing(store, candidates)
    return Results(_hits(store, caller, query, ranked, terms), inquiry.shortfall)


def _by_pattern(
    store: Store, caller: Caller, query: Query, places: Sequence[Place]
) -> list[Record]:
    """Names that fit `*` and `?`."""
    pattern = query.text.strip()
    most = -1 if query.filters.narrows else query.limit + 20
    if pattern == "*":
        return store.records.ranked(places, caller.agent, most)
    if "*" in pattern or "?" in pattern.rstrip("?") or (pattern[-1] == "?" and " " not in pattern):
        return store.records.matching(pattern, places, most)
    return []


def _admits(caller: Caller, query: Query, record: Record) -> bool:
    return record.memory.visible_to(caller.agent) and query.filters.admit(record.memory)


def _hits(
    store: Store, caller: Caller, query: Query, ranked: Sequence[Candidate], terms: Sequence[str]
) -> list[Hit]:
    admitted = {each.record.number: each for each in ranked if _admits(caller, query, each.record)}
    usable = (r for each in admitted.values() for r in store.verified([each.record]))
    visible = (record for record in usable if record.memory.visible_to(caller.agent))
    return [
        Hit(record.memory, snippet(record.memory, terms, admitted[record.number].closeness))
        for record in itertools.islice(visible, query.limit)
    ]
