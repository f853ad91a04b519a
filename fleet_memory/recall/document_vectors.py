"""The worker's vectors of documents' passages."""

from __future__ import annotations

import threading
from collections.abc import Collection

from fleet_memory.recall.embedder import Embedder, Embedding
from fleet_memory.recall.semantic_client import SemanticQuery, Similarity
from fleet_memory.recall.vector_table import VectorTable, quantised
from fleet_memory.store.store import Store

_AT_ONCE = 4
_BEST_OF_A_TEXT = 5
_ANYWHERE = "documents"


class DocumentVectors:
    """One thread calls `work`; any may call `nearest`."""

    def __init__(self, embedder: Embedder, model: str, dimensions: int) -> None:
        self._embedder = embedder
        self._model = model
        self._dimensions = dimensions
        self._lock = threading.Lock()
        self._table = VectorTable(dimensions)
        self._generation: object = None
        self._loaded_through = 0

    def has(self, texts: Collection[int]) -> bool:
        """Texts are embedded in the order of their numbers."""
        return max(texts, default=0) <= self._loaded_through

    def work(self, store: Store) -> bool:
        """Embeds a few passages, and takes in the texts that are done. True if more are waiting."""
        archive = store.archive()
        if not archive.one("SELECT 1 FROM texts"):
            return False
        if archive.get("model") != self._model:
            with archive.transaction():
                archive.execute("UPDATE passages SET vector = NULL")
                archive.put("model", self._model)
        query = "SELECT number, text FROM passages WHERE vector IS NULL ORDER BY number LIMIT ?"
        waiting = archive.execute(query, (_AT_ONCE,)).fetchall()
        vectors = [
            (quantised(self._embedder.embed(text).vector), number) for number, text in waiting
        ]
        if vectors:
            with archive.transaction(durable=False):
                archive.connection.executemany(
                    "UPDATE passages SET vector = ? WHERE number = ?", vectors
                )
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
        generation = (id(archive), archive.get("generation"))
        if generation != self._generation:
            with self._lock:
                self._table, self._generation = VectorTable(self._dimensions), generation
                self._loaded_through = 0
        newer = "SELECT number FROM texts WHERE number > ? ORDER BY number LIMIT 1"
        unfinished = "SELECT of_text FROM passages WHERE vector IS NULL ORDER BY number LIMIT 1"
        while (text := archive.one(newer, (self._loaded_through,))) and text != archive.one(
            unfinished
        ):
            query = "SELECT vector FROM passages WHERE of_text = ? ORDER BY position"
            vectors = b"".join(archive.column(query, (text,)))
            with self._lock:
                self._table.put(text, _ANYWHERE, vectors)
                self._loaded_through = text
