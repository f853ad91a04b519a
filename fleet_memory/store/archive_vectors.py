"""The embeddings in `archive.db`. Each lies in its text's row, and goes when that text does."""

from collections.abc import Iterator, Sequence

from fleet_memory.store import meta
from fleet_memory.store.database import Database

CORPORA = ("documents", "conversations")
_UNEMBEDDED = {
    "documents": "passages WHERE vector IS NULL",
    "conversations": "entries WHERE vector IS NULL AND role != 'tool'",
}


class ArchiveVectors:
    def __init__(self, archive: Database, corpus: str) -> None:
        self._db, self._corpus, self._waiting = archive, corpus, _UNEMBEDDED[corpus]

    def generation(self) -> object:
        """Return a value that changes whenever vectors are dropped."""
        return (id(self._db), self._db.get(meta.TEXT_GENERATION))

    def unembedded(self, model: str) -> int:
        is_current = self._db.get(meta.VECTOR_MODEL) == model
        rows = self._waiting if is_current else self._waiting.replace("vector IS NULL", "1")
        return int(self._db.one(f"SELECT count(*) FROM {rows}"))

    def to_embed(self, model: str, most: int) -> list[tuple[int, str]]:
        """Return the number and text of rows without a vector, dropping another model's."""
        if self._db.get(meta.VECTOR_MODEL) != model:
            with self._db.transaction():
                for table in ("passages", "entries"):
                    self._db.execute(f"UPDATE {table} SET vector = NULL WHERE vector IS NOT NULL")
                self._db.put(meta.VECTOR_MODEL, model)
        query = f"SELECT number, text FROM {self._waiting} ORDER BY number LIMIT ?"
        return self._db.execute(query, (most,)).fetchall()

    def put(self, vectors: Sequence[tuple[bytes, int, str]]) -> None:
        """Store each vector under its number, unless that row's text has been erased meanwhile."""
        query = f"UPDATE {self._waiting.split()[0]} SET vector = ? WHERE number = ? AND text = ?"
        if vectors:
            with self._db.transaction(durable=False):
                self._db.connection.executemany(query, vectors)

    def embedded_after(self, number: int) -> Iterator[tuple[int, str, bytes]]:
        """Yield each later text's number, place and vectors, up to the first that lacks any."""
        following = self._messages if self._corpus == "conversations" else self._text
        while rows := following(number):
            for number, scope_ref, vectors in rows:
                if vectors is None:
                    return
                yield number, scope_ref, vectors

    def _messages(self, after: int) -> list[tuple[int, str, bytes | None]]:
        query = "SELECT number, conversation, vector FROM entries "
        query += "WHERE number > ? AND role != 'tool' ORDER BY number LIMIT 200"
        return self._db.execute(query, (after,)).fetchall()

    def _text(self, after: int) -> list[tuple[int, str, bytes | None]]:
        text = self._db.one("SELECT min(number) FROM texts WHERE number > ?", (after,))
        query = "SELECT vector FROM passages WHERE of_text = ? ORDER BY position"
        vectors = self._db.column(query, (text,))
        return [(text, self._corpus, b"".join(vectors) if all(vectors) else None)] if text else []
