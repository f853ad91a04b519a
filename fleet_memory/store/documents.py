"""Document sources and their documents in the archive. Identical texts are stored once."""

import json
import os
from collections.abc import Sequence

from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import Document, DocumentSource
from fleet_memory.core.chunks import spans_of
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.text import storable
from fleet_memory.store import meta
from fleet_memory.store.archive_schema import delete_rows, index_words
from fleet_memory.store.database import Repository, until

_PASSAGE_CHARACTERS = 900


class Documents(Repository):
    def sources(self) -> list[DocumentSource]:
        rows = self._db.execute("SELECT * FROM sources ORDER BY name")
        return list(map(DocumentSource._make, rows))

    def source(self, name: str) -> DocumentSource | None:
        return next((source for source in self.sources() if source.name == name), None)

    def put_source(self, source: DocumentSource) -> None:
        self._db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?)", source)

    def rename_source(self, old: str, new: str) -> None:
        self._db.execute("UPDATE sources SET name = ? WHERE name = ?", (new, old))
        self._db.execute("UPDATE documents SET source = ? WHERE source = ?", (new, old))

    def of(self, source: str) -> dict[str, Document]:
        rows = self._db.execute("SELECT * FROM documents WHERE source = ? ORDER BY key", (source,))
        return {document.key: document for document in map(Document._make, rows)}

    def put(self, document: Document, whole: str) -> Document:
        """Store a document with the text `whole`. Return it with `text` set to that text's id."""
        passages = [whole[start:end] for start, end in spans_of(whole, _PASSAGE_CHARACTERS)]
        hashed = digest("\0".join(passages))
        text = self._db.one("SELECT number FROM texts WHERE hash = ?", (hashed,))
        if text is None:
            text = self._db.execute("INSERT INTO texts VALUES (NULL, ?)", (hashed,)).lastrowid
            for position, passage in enumerate(passages):
                query = "INSERT INTO passages VALUES (NULL, ?, ?, ?, NULL)"
                number = self._db.execute(query, (text, position, passage)).lastrowid or 0
                index_words(self._db, "passages", number, passage)
        self._db.execute(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "title = excluded.title, stamp = excluded.stamp, text = excluded.text, "
            "updated = iif(text = excluded.text, updated, excluded.updated)",
            document._replace(text=text),
        )
        return document._replace(text=text)

    def delete(self, source: str, keys: Sequence[str]) -> None:
        """Delete these documents of a source, and every text that no document uses any more."""
        for key in keys:
            self._db.execute("DELETE FROM documents WHERE source = ? AND key = ?", (source, key))
        unused = "SELECT number FROM texts WHERE number NOT IN (SELECT text FROM documents)"
        for text in self._db.column(unused):
            delete_rows(self._db, "passages", "of_text = ?", text)
            self._db.execute("DELETE FROM texts WHERE number = ?", (text,))
            self._db.put(meta.TEXT_GENERATION, new_id())

    def counts(self) -> dict[str, int]:
        """Return the number of documents in each source, by source name."""
        return dict(self._db.execute("SELECT source, count(*) FROM documents GROUP BY source"))

    def passages(self, text: int) -> list[str]:
        query = "SELECT text FROM passages WHERE of_text = ? ORDER BY position"
        return self._db.column(query, (text,))

    def whole_text(self, text: int) -> str:
        return "".join(self.passages(text))

    def delete_source(self, name: str) -> None:
        self.delete(name, list(self.of(name)))
        self._db.execute("DELETE FROM sources WHERE name = ?", (name,))

    def note_sync(self, name: str, error: str) -> None:
        query = "UPDATE sources SET synced = ?, error = ? WHERE name = ?"
        self._db.write(query, (clock.now(), error, name))

    def move_sources(self, old_scope: str, new_scope: str) -> None:
        self._db.execute("UPDATE sources SET place = ? WHERE place = ?", (new_scope, old_scope))

    def by_text(
        self, sources: list[str], since: float, until: float, folder: str
    ) -> dict[int, Document]:
        """Return one document for each text of these sources, within a time span and a folder."""
        inside = f"/{storable(folder).replace(os.sep, '/').strip('/')}/".replace("//", "/")
        query = "SELECT * FROM documents WHERE source IN (SELECT value FROM json_each(?)) "
        query += "AND updated BETWEEN ? AND ? AND instr('/' || key, ?) > 0"
        rows = self._db.execute(query, (json.dumps(sources), since, until, inside))
        return {document.text: document for document in map(Document._make, rows)}

    def search(
        self, terms: Sequence[str], texts: list[int], most: int, deadline: float
    ) -> dict[tuple[int, int], float]:
        """Return the best passages' scores, by text and position. May raise TimeoutError."""
        sql = (
            "SELECT of_text, position, -bm25(passages_words) AS score FROM passages_words "
            "CROSS JOIN passages ON number = passages_words.rowid WHERE passages_words MATCH ? "
            "AND of_text IN (SELECT value FROM json_each(?)) ORDER BY score DESC LIMIT ?"
        )
        with until(self._db.connection, deadline):
            values = (words.match_any(terms), json.dumps(texts), most)
            rows = self._db.execute(sql, values) if terms else ()
            return {(text, position): score for text, position, score in rows}

    def passage(self, text: int, position: int) -> str:
        query = "SELECT text FROM passages WHERE of_text = ? AND position = ?"
        return self._db.one(query, (text, position)) or ""
