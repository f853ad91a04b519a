"""Noticing that a new memory says what another already does. Nothing is merged."""

import contextlib
import functools
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping

from fleet_memory.core import words
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import Record
from fleet_memory.policy.view import View
from fleet_memory.recall.hybrid import HybridQuery, Timeouts
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_SAME_WORDS = 0.6
_OPENING = 240
_TELLING_TERMS = 6
_COMMON = 50
_CANDIDATES = 4
_TIMEOUT = Timeouts(answer=0.05, wakes=False)


class DuplicateHint:
    """A duplicate search, started before a save so that the worker runs during the disk write."""

    def __init__(
        self,
        store: Store,
        principal: Principal,
        env: Mapping[str, str],
        description: str,
        body: str,
    ) -> None:
        self._store, self._principal = store, principal
        self._gist = (body if description in body else f"{description} {body}")[:_OPENING]
        self._scope_refs = View(store, principal).scope_refs()
        self._hybrid = HybridQuery(store, env, self._gist, self._scope_refs, _CANDIDATES, _TIMEOUT)
        self._hybrid.offer({})

    def others_like(self, saved: Memory) -> list[Memory]:
        """Return up to two similar memories, older ones only, so just one of a pair is flagged."""
        with contextlib.suppress(sqlite3.Error, OSError):  # the save itself has succeeded
            own_words = _words_of(saved)
            if saved.scope_ref not in self._scope_refs:  # this save made the project
                self._scope_refs = [saved.scope_ref, *self._scope_refs]
            wordy = self._sharing_words()
            alike = [r for r in wordy if _overlap(own_words, r.memory) >= _SAME_WORDS]
            near = self._hybrid.similarity()
            close = (each.number for each in near if each.cosine >= self._hybrid.profile.duplicate)
            alike[:0] = filter(None, map(self._store.records.numbered, close))
            older = {r.number: r for r in alike if r.memory.created < saved.created}
            return [
                record.memory
                for record in self._store.verified(list(older.values()))
                if record.memory.scope_ref in self._scope_refs
                and self._principal.may_see(record.memory)
                if not record.memory.successor
            ][:2]
        return []

    def _sharing_words(self) -> list[Record]:
        store = self._store
        # The latest are not embedded yet. For the rest, the worker's answer is the better one.
        since = store.records.last_sequence() - _CANDIDATES
        latest = store.records.changed_since(since, _CANDIDATES)
        if self._hybrid.reached_worker:
            return latest
        store.index.catch_up(time.monotonic() + _TIMEOUT.answer)
        terms = sorted(words.terms(self._gist), key=len, reverse=True)[:_TELLING_TERMS]
        postings = store.index.postings(terms, self._scope_refs, _COMMON).values()
        shared = Counter(n for numbers, _ in postings if len(numbers) < _COMMON for n in numbers)
        wordy = (number for number, _ in shared.most_common(_CANDIDATES))
        return [*latest, *filter(None, map(store.records.numbered, wordy))]


def _words_of(memory: Memory) -> frozenset[str]:
    return _terms(memory.body[:1_000] or memory.description)


@functools.lru_cache(maxsize=2 * _CANDIDATES)  # each save is compared with the latest ones
def _terms(text: str) -> frozenset[str]:
    return frozenset(words.terms(text))


def _overlap(own_words: frozenset[str], other: Memory) -> float:
    other_words = _words_of(other)
    return len(own_words & other_words) / max(len(own_words | other_words), 1)
