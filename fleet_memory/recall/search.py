"""Ranked search over what a caller can see."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.store import lookup, words
from fleet_memory.store.caller import Caller
from fleet_memory.store.store import Store

DEFAULT_LIMIT = 10


class Results(NamedTuple):
    memories: list[Memory]
    complete: bool


def search(
    store: Store,
    caller: Caller,
    query: str,
    limit: int = DEFAULT_LIMIT,
    kind: str | None = None,
    scope: Scope | None = None,
) -> Results:
    if not query.strip():
        raise InvalidInput("The query is empty. Give some words, or * to list.")
    if limit < 1:
        raise InvalidInput("The limit must be at least 1.")
    kind = kind.strip().lower() if kind else None
    places = store.places(caller, scope)
    if query.strip() == "*":
        records = store.records.ranked(places, caller.agent, -1 if kind else limit)
    else:
        # Some matches may turn out hidden or withheld, so ask for more than are wanted.
        matches = store.index.matches(words.terms(query), places, kind, limit * 2 + 20)
        records = lookup.candidates(store, caller, query.strip(), scope)
        records += filter(None, (store.records.numbered(number) for number, _ in matches))
    fitting = {
        record.number: record
        for record in records
        if record.memory.visible_to(caller.agent) and kind in (None, record.memory.type)
    }
    verified = store.verified(list(fitting.values())[: limit * 2])
    return Results([record.memory for record in verified[:limit]], complete=True)
