"""Ranked search over what a caller can see."""

import functools
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

from fleet_memory.core import clock, words
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.paging import DEFAULT_LIMIT
from fleet_memory.core.records import Filters, Record
from fleet_memory.policy import lookup
from fleet_memory.recall.hybrid import HybridQuery, ScoredRecord, Searcher, apply_boosts
from fleet_memory.recall.passages import snippet
from fleet_memory.store.store import Store

_NEAR_TIES = 2


class Query(NamedTuple):
    text: str
    limit: int = DEFAULT_LIMIT
    scope: Scope | None = None
    filters: Filters = Filters()
    scope_refs: Sequence[ScopeRef] | None = None
    """For the owner only: the scopes to search, instead of those visible from the folder."""
    is_being_typed: bool = False
    """Whether the query is still being typed, so that its last word may be a prefix."""

    def checked(self) -> Self:
        """Return the query with its text trimmed, or raise InvalidInput."""
        text = self.text.strip() or "*" * self.filters.narrows
        if not text:
            raise InvalidInput("The query is empty. Give some words, or * to list.")
        if self.limit < 1:
            raise InvalidInput("The limit must be at least 1.")
        return self._replace(text=text)

    @property
    def pattern(self) -> str:
        """The text if it may be a pattern for names, with `*` or `?`; else empty."""
        is_one_word = self.text.endswith("?") and " " not in self.text
        return self.text if self._has_wildcards or is_one_word else ""

    def is_answered_by_names(self, some_match: bool) -> bool:
        """Return whether the names that match are the whole result, as it is not a question."""
        return self.text == "*" or (some_match and self._has_wildcards)

    @property
    def _has_wildcards(self) -> bool:
        return "*" in self.text or "?" in self.text.rstrip("?")


class Hit(NamedTuple):
    memory: Memory
    snippet: str
    cosine: float = 0.0

    def to_json(self) -> dict[str, Any]:
        age = clock.age(self.memory.updated)
        return self.memory.to_json() | {"snippet": self.snippet, "age": age}


class Results(NamedTuple):
    hits: list[Hit]
    incomplete_reason: str = ""
    """Why the search was incomplete, if it was. An empty result then proves nothing."""

    @property
    def complete(self) -> bool:
        return not self.incomplete_reason

    @property
    def memories(self) -> list[Memory]:
        return [hit.memory for hit in self.hits]


def search(searcher: Searcher, query: Query) -> Results:
    query = query.checked()
    store, principal, text, limit = searcher.store, searcher.principal, query.text, query.limit
    if (scope_refs := query.scope_refs) is None:
        scope_refs = searcher.view.scope_refs(query.scope)

    @functools.cache
    def usable(number: int) -> Record | None:
        record = store.records.numbered(number)
        return _usable(searcher, query, record) if record else None

    named = _by_pattern(searcher, query, scope_refs)
    if query.is_answered_by_names(bool(named)):
        listed = filter(None, (_usable(searcher, query, record) for record in named))
        return Results([Hit(r.memory, snippet(r.memory, [], None)) for r in islice(listed, limit)])
    # Some may turn out hidden or withheld, so more are asked for than are wanted.
    wanted = max(limit, DEFAULT_LIMIT) + 20
    hybrid = HybridQuery(searcher, text, scope_refs, wanted, query.filters)
    terms = words.terms(text)
    begun = []
    if query.is_being_typed:
        hybrid.catch_up()
        begun = _complete_last_word(store, text, scope_refs)
    word_scores = hybrid.word_scores([*terms, *begun])
    hybrid.offer(word_scores)
    for likely in islice(word_scores, limit):  # read while the worker is at work
        usable(likely)
    exact = (r.number for r in named or lookup.candidates(store, principal, text, query.scope))
    found = filter(None, map(usable, exact))
    within = (r for r in found if query.scope_refs is None or r.memory.scope_ref in scope_refs)
    first = {record.number: ScoredRecord(record, 0, None) for record in within}
    candidates: list[ScoredRecord] = []
    for score, number, near in hybrid.scores(word_scores):
        related = number in word_scores or (terms and near and hybrid.is_related(near))
        record = usable(number) if related and number not in first else None
        if record and record.memory.scope_ref in scope_refs:
            candidates.append(ScoredRecord(record, score, near))
        if len(candidates) == limit + _NEAR_TIES:
            break
    ranked = [*first.values(), *apply_boosts(store, candidates)][:limit]
    return Results([_hit(each, terms) for each in ranked], hybrid.incomplete_reason)


def _complete_last_word(store: Store, text: str, scope_refs: Sequence[ScopeRef]) -> list[str]:
    last = words.terms(text.split()[-1])[-1:]
    guesses = [guess for term in last if term[1:] for guess in words.prefix_terms(term)]
    found = store.index.postings(guesses, scope_refs, 1)
    return [guess for guess in guesses if found[guess][0]][:1]


def _by_pattern(searcher: Searcher, query: Query, scope_refs: Sequence[ScopeRef]) -> list[Record]:
    """Return the records whose names match the query, if it is a pattern with `*` or `?`."""
    records, pattern = searcher.store.records, query.pattern
    most = -1 if query.filters.narrows else query.limit + 20
    if pattern == "*":
        return records.ranked(scope_refs, searcher.principal.names, most)
    return records.matching(pattern, scope_refs, most) if pattern else []


def _usable(searcher: Searcher, query: Query, record: Record) -> Record | None:
    """Return the record as its file has it now, if the caller may see it and the filters match."""
    for current in searcher.store.verified([record]):
        if searcher.principal.may_see(current.memory) and query.filters.admit(current.memory):
            return current
    return None


def _hit(found: ScoredRecord, terms: Sequence[str]) -> Hit:
    memory, near = found.record.memory, found.similarity
    return Hit(memory, snippet(memory, terms, near), near.cosine if near else 0.0)
