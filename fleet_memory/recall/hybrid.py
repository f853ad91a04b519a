"""Hybrid search: fusing full-text and semantic scores into one ranking."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.filters import Filters
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.records import Record
from fleet_memory.core.text import storable
from fleet_memory.platform.worker import wake_worker
from fleet_memory.recall.model_state import model_state
from fleet_memory.recall.semantic_client import SemanticCall, SemanticQuery, Similarity
from fleet_memory.store.activity import Usage, usage_of
from fleet_memory.store.store import Store

_COSINE_WEIGHT = 0.15
_WORDS_WEIGHT = 0.1
_BOOST = 0.004
"""The unit of score added for a pin, frequent use or a recent change: enough for a near tie."""
_DOUBT = {"wrong": 0.1, "stale": 0.05}
"""The penalty for each feedback verdict: enough to rank a memory after a rival, not hide it."""
_UNEMBEDDED_MATCH = 0.5
"""The least stand-in token match for the top full-text hit, if it is not embedded yet."""
_QUERY_CHARACTERS = 2_000


class Timeouts(NamedTuple):
    """Seconds to wait for the worker."""

    answer: float
    start: float = 0.0
    """The wait for a worker that has yet to start."""
    embedding: float = 0.0
    """The part of `answer` that the worker may spend embedding recent changes first."""
    wakes: bool = True


class ScoredRecord(NamedTuple):
    record: Record
    score: float
    similarity: Similarity | None


class HybridQuery:
    """One query to both the full-text index and the worker, which starts on it at once."""

    def __init__(
        self,
        store: Store,
        env: Mapping[str, str],
        text: str,
        places: Sequence[ScopeRef],
        count: int,
        timeout: Timeouts,
        filters: Filters = Filters(),  # noqa: B008
    ) -> None:
        self._store, self._places, self._filters, self._count = store, places, filters, count
        self._deadline = time.monotonic() + timeout.answer + timeout.start
        self.incomplete_reason = ""
        """Why the result may be incomplete; empty if it is complete."""
        if len(text) > _QUERY_CHARACTERS:
            text = f"{text[: _QUERY_CHARACTERS // 2]} {text[-_QUERY_CHARACTERS // 2 :]}"
        keys, sequence = [place.key for place in places], store.records.last_sequence()
        question = SemanticQuery(storable(text), keys, filters, count, sequence, timeout.embedding)
        self._call: SemanticCall | None = None
        if sequence:
            self._call, self.incomplete_reason = call_worker(store, env, question, timeout)

    @property
    def reached_worker(self) -> bool:
        return self._call is not None

    def word_scores(self, terms: Sequence[str]) -> dict[int, float]:
        self.catch_up()
        try:
            index = self._store.index
            return index.matches(terms, self._places, self._filters, self._count, self._deadline)
        except TimeoutError:
            self.incomplete_reason = "it ran out of time"
            return {}

    def catch_up(self) -> None:
        """Index recent changes, for half of the time that is left."""
        if not self._store.index.catch_up((time.monotonic() + self._deadline) / 2):
            self.incomplete_reason = "the index is still being built"

    def offer(self, words: Mapping[int, float]) -> None:
        """Send the best full-text matches to the worker as extra candidates. It waits for this."""
        if self._call:
            best = sorted(words, key=words.__getitem__, reverse=True)[: self._count]
            self._call.tell({number: words[number] for number in best})

    def similarity(self) -> list[Similarity]:
        if self._call is None:
            return []
        answer = self._call.answer()
        late = "the worker did not answer in time"
        self.incomplete_reason = self.incomplete_reason or (
            answer.incomplete_reason if answer else late
        )
        return answer.close if answer else []

    def scores(self, words: Mapping[int, float]) -> list[tuple[float, int, Similarity | None]]:
        """Return the fused (score, memory number, similarity) of each candidate, best first."""
        close = {each.number: each for each in self.similarity()}
        top_words = max(words.values(), default=0) or 1
        # The best match by words must not lose to a worse one just for being embedded later.
        stand_in = max(
            [
                _UNEMBEDDED_MATCH,
                *(each.token_match + _COSINE_WEIGHT * each.cosine for each in close.values()),
            ]
        )
        scored: list[tuple[float, int, Similarity | None]] = []
        for number in {*close, *words}:
            share, near = words.get(number, 0) / top_words, close.get(number)
            if near:
                score = near.token_match + _COSINE_WEIGHT * near.cosine + _WORDS_WEIGHT * share
            elif self.incomplete_reason or not close:
                score = (stand_in + _WORDS_WEIGHT) * share
            else:
                score = _WORDS_WEIGHT * share  # the worker saw it, and found others likelier
            scored.append((score, number, near))
        return sorted(scored, key=lambda each: each[:2], reverse=True)


def call_worker(
    store: Store, env: Mapping[str, str], question: SemanticQuery, timeout: Timeouts
) -> tuple[SemanticCall | None, str]:
    """Start a call to the worker. Return it, or None and the reason ("" if no model is set)."""
    with contextlib.suppress(OSError):
        return SemanticCall(store.home, question, timeout.answer), ""
    model = model_state(store.db, env)
    if not model.is_obtainable:
        return None, model.problem
    if timeout.wakes:
        wake_worker(store.home, env)
    give_up = time.monotonic() + (timeout.start if model.folder else 0)
    while time.monotonic() < give_up:
        time.sleep(0.02)
        with contextlib.suppress(OSError):
            return SemanticCall(store.home, question, timeout.answer), ""
    stage = "loaded" if model.folder else "downloaded"
    return None, f"the embedding model {model.name} is still being {stage}"


def apply_boosts(store: Store, candidates: Sequence[ScoredRecord]) -> list[ScoredRecord]:
    """Adjust the scores slightly for pins, use, recency and feedback, and sort best first."""
    usage = usage_of(store.db, [each.record.memory.id for each in candidates])
    raised = (
        each._replace(score=each.score + _boost(each.record.memory, usage)) for each in candidates
    )
    return sorted(raised, key=lambda each: each.score, reverse=True)


def _boost(memory: Memory, usage: Mapping[str, Usage]) -> float:
    reads, confirmations, _ = usage.get(memory.id, Usage())
    recency = 1 / (1 + max(clock.now() - memory.updated, 0) / (30 * clock.DAY))
    use = reads / (reads + 2) + 4 * confirmations / (confirmations + 1)
    doubt = max((_DOUBT.get(kind, _BOOST) for kind, _ in memory.suspect), default=0)
    return _BOOST * (2 * memory.pinned + use + recency) - doubt
