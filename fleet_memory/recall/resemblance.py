"""Noticing that a new memory says what another already does. Nothing is merged."""

from __future__ import annotations

import contextlib
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping

from fleet_memory.core.memory import Memory
from fleet_memory.recall.ranking import Inquiry, Patience
from fleet_memory.store import words
from fleet_memory.store.caller import Caller
from fleet_memory.store.records import State
from fleet_memory.store.store import Store

_SAME_MEANING = 0.8
_SAME_WORDS = 0.6
_OPENING = 240
_TELLING_TERMS = 6
_COMMON = 50
_CANDIDATES = 4
_PATIENCE = Patience(answer=0.05, wakes=False)


class Resemblance:
    """Made before the save, so that the worker's part is done while the disk's is."""

    def __init__(
        self, store: Store, caller: Caller, env: Mapping[str, str], description: str, body: str
    ) -> None:
        self._store, self._caller = store, caller
        gist = body if description in body else f"{description} {body}"
        self._terms = sorted(words.terms(gist[:_OPENING]), key=len, reverse=True)[:_TELLING_TERMS]
        self._places = store.places(caller)
        self._inquiry = Inquiry(store, env, gist[:_OPENING], self._places, _CANDIDATES, _PATIENCE)

    def others_like(self, saved: Memory) -> list[Memory]:
        with contextlib.suppress(sqlite3.Error, OSError):  # the save itself has succeeded
            self._store.index.catch_up(time.monotonic() + _PATIENCE.answer)
            postings = self._store.index.postings(self._terms, self._places, _COMMON).values()
            shared = Counter(
                n for numbers, _ in postings if len(numbers) < _COMMON for n in numbers
            )
            wordy = [number for number, _ in shared.most_common(_CANDIDATES)]
            close = [c.number for c in self._inquiry.closeness({}) if c.cosine >= _SAME_MEANING]
            records = filter(None, map(self._store.records.numbered, dict.fromkeys(close + wordy)))
            return [
                record.memory
                for record in records
                if record.state is State.LIVE
                and record.memory.id != saved.id
                and record.memory.visible_to(self._caller.agent)
                and (record.number in close or _overlap(saved, record.memory) >= _SAME_WORDS)
            ][:2]
        return []


def _overlap(one: Memory, other: Memory) -> float:
    first, second = (set(words.terms(m.body[:2_000] or m.description)) for m in (one, other))
    return len(first & second) / max(len(first | second), 1)
