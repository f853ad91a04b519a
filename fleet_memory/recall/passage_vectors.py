"""The worker's embeddings of documents' passages and conversations' messages."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection

from fleet_memory.recall.embedder import CHUNK_TOKENS, Embedder, Embedding
from fleet_memory.recall.semantic_client import SemanticQuery, Similarity
from fleet_memory.recall.vector_table import VectorTable, quantised
from fleet_memory.store.store import Store

_AT_ONCE = 4
_BEST_OF_A_TEXT = 5


class PassageVectors:
    """One corpus's embeddings in memory. One thread calls `work`; any may call `nearest`."""

    def __init__(
        self, corpus: str, embedder: Embedder, model: str, new_table: Callable[[], VectorTable]
    ) -> None:
        self._corpus, self._embedder, self._model, self._new_table = (
            corpus,
            embedder,
            model,
            new_table,
        )
        self._lock = threading.Lock()
        self._table = new_table()
        self._generation: object = None
        self._loaded_through = 0

    def has(self, number: int) -> bool:
        """Return whether all texts up to this number are loaded, which happens in that order."""
        return number <= self._loaded_through

    def work(self, store: Store) -> bool:
        """Embed a few passages and load the finished texts. Return whether more may be waiting."""
        if not store.home.archive.exists():
            return False
        stored = store.archive().vectors(self._corpus)
        waiting = stored.to_embed(self._model, _AT_ONCE)
        most = CHUNK_TOKENS if self._corpus == "documents" else CHUNK_TOKENS // 2
        stored.put(
            [
                (quantised(self._embedder.embed(text, most).vector), number, text)
                for number, text in waiting
            ]
        )
        if (generation := stored.generation()) != self._generation:
            with self._lock:
                self._table, self._generation, self._loaded_through = (
                    self._new_table(),
                    generation,
                    0,
                )
        for number, scope_ref, vectors in stored.embedded_after(self._loaded_through):
            with self._lock:
                self._table.put(number, scope_ref, vectors)
                self._loaded_through = number
        return bool(waiting)

    def nearest(
        self, question: SemanticQuery, query: Embedding, also: Collection[int]
    ) -> list[Similarity]:
        with self._lock:
            texts = self._table.nearest(
                query.vector, question.scope_refs, question.only, question.wanted
            )
            cosines = self._table.cosines(query.vector, [*{*texts, *also}])
        return [
            Similarity(text, each[position], 0, position, position)
            for text, each in cosines.items()
            for position in sorted(range(len(each)), key=each.__getitem__)[-_BEST_OF_A_TEXT:]
        ]
