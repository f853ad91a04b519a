"""The worker's embeddings of document passages."""

from __future__ import annotations

import threading
from collections.abc import Collection

from fleet_memory.recall.embedder import Embedder, Embedding
from fleet_memory.recall.semantic_client import SemanticQuery, Similarity
from fleet_memory.recall.vector_table import VectorTable, quantised
from fleet_memory.store import meta
from fleet_memory.store.documents import Documents
from fleet_memory.store.store import Store

_AT_ONCE = 4
_BEST_OF_A_TEXT = 5
_ANYWHERE = "documents"


class DocumentVectors:
    """The passage embeddings in memory. One thread calls `work`; any may call `nearest`."""

    def __init__(self, embedder: Embedder, model: str, dimensions: int) -> None:
        self._embedder = embedder
        self._model = model
        self._dimensions = dimensions
        self._lock = threading.Lock()
        self._table = VectorTable(dimensions)
        self._generation: object = None
        self._loaded_through = 0

    def has(self, texts: Collection[int]) -> bool:
        """Return whether all these texts are embedded and loaded, which happens in number order."""
        return max(texts, default=0) <= self._loaded_through

    def work(self, store: Store) -> bool:
        """Embed a few passages and load the finished texts. Return whether more may be waiting."""
        stored = Documents(store.archive())
        if not stored.has_texts():
            return False
        waiting = stored.to_embed(self._model, _AT_ONCE)
        vectors = [
            (quantised(self._embedder.embed(text).vector), number) for number, text in waiting
        ]
        if vectors:
            stored.put_vectors(vectors)
        self._load(store)
        return bool(waiting)

    def nearest(
        self, question: SemanticQuery, query: Embedding, also: Collection[int]
    ) -> list[Similarity]:
        with self._lock:
            texts = self._table.nearest(query.vector, [_ANYWHERE], question.texts, question.wanted)
            cosines = self._table.cosines(query.vector, [*{*texts, *also}])
        return [
            Similarity(text, each[position], 0, position, position)
            for text, each in cosines.items()
            for position in sorted(range(len(each)), key=each.__getitem__)[-_BEST_OF_A_TEXT:]
        ]

    def _load(self, store: Store) -> None:
        archive = store.archive()
        generation = (id(archive), archive.get(meta.TEXT_GENERATION))
        if generation != self._generation:
            with self._lock:
                self._table, self._generation = VectorTable(self._dimensions), generation
                self._loaded_through = 0
        while embedded := Documents(archive).next_embedded(self._loaded_through):
            text, vectors = embedded
            with self._lock:
                self._table.put(text, _ANYWHERE, vectors)
                self._loaded_through = text
