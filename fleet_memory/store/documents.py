"""Sources and their documents in the archive. A text is kept once, however many have it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.chunks import spans_of
from fleet_memory.core.ids import digest, new_id
from fleet_memory.store.archive import delete_rows, index_words
from fleet_memory.store.database import Database

LOCAL, PRIVATE, PUBLIC = "local", "private", "public"
NEVER = -1.0
_PASSAGE_CHARACTERS = 900


class DocumentSource(NamedTuple):
    name: str
    kind: str
    location: str
    place: str
    reach: str = LOCAL
    """Where its content comes from: this machine's files, a private address or a public one."""
    every: float = 0.0
    """Seconds between syncs; 0 for on demand, `NEVER` once it is removed."""
    synced: float = 0.0
    error: str = ""

    @property
    def is_due(self) -> bool:
        return self.every > 0 and not clock.is_recent(self.synced, self.every)

    def to_json(self) -> dict[str, Any]:
        about = {key: getattr(self, key) for key in ("name", "kind", "location", "error")}
        return about | {
            "scope": self.place.partition(":")[0],
            "every_seconds": max(self.every, 0),
            "removed": self.every == NEVER,
            "synced": clock.iso(self.synced) if self.synced else None,
        }


class Document(NamedTuple):
    source: str
    key: str
    """Its path within the source, or its address."""
    title: str
    stamp: str
    """Changes when what it was made from does."""
    text: int
    updated: float


class Documents:
    def __init__(self, archive: Database) -> None:
        self.db = archive

    def sources(self) -> list[DocumentSource]:
        return list(
            map(DocumentSource._make, self.db.execute("SELECT * FROM sources ORDER BY name"))
        )

    def source(self, name: str) -> DocumentSource | None:
        return next((source for source in self.sources() if source.name == name), None)

    def put_source(self, source: DocumentSource) -> None:
        self.db.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?)", source)

    def of(self, source: str) -> dict[str, Document]:
        rows = self.db.execute("SELECT * FROM documents WHERE source = ? ORDER BY key", (source,))
        return {document.key: document for document in map(Document._make, rows)}

    def put(self, document: Document, whole: str) -> Document:
        """Its `text` is set here."""
        passages = [whole[start:end] for start, end in spans_of(whole, _PASSAGE_CHARACTERS)]
        hashed = digest("\0".join(passages))
        text = self.db.one("SELECT number FROM texts WHERE hash = ?", (hashed,))
        if text is None:
            text = self.db.execute("INSERT INTO texts VALUES (NULL, ?)", (hashed,)).lastrowid
            for position, passage in enumerate(passages):
                query = "INSERT INTO passages VALUES (NULL, ?, ?, ?, NULL)"
                number = self.db.execute(query, (text, position, passage)).lastrowid or 0
                index_words(self.db, "passages", number, passage)
        self.db.execute(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "title = excluded.title, stamp = excluded.stamp, text = excluded.text, "
            "updated = iif(text = excluded.text, updated, excluded.updated)",
            document._replace(text=text),
        )
        return document._replace(text=text)

    def delete(self, source: str, keys: Sequence[str]) -> None:
        """Also drops every text that no document has any more."""
        for key in keys:
            self.db.execute("DELETE FROM documents WHERE source = ? AND key = ?", (source, key))
        unused = "SELECT number FROM texts WHERE number NOT IN (SELECT text FROM documents)"
        for text in self.db.column(unused):
            delete_rows(self.db, "passages", "of_text = ?", text)
            self.db.execute("DELETE FROM texts WHERE number = ?", (text,))
            self.db.put("generation", new_id())

    def counts(self) -> dict[str, int]:
        """Of each source's documents."""
        return dict(self.db.execute("SELECT source, count(*) FROM documents GROUP BY source"))

    def passages(self, text: int) -> list[str]:
        query = "SELECT text FROM passages WHERE of_text = ? ORDER BY position"
        return self.db.column(query, (text,))

    def whole_text(self, text: int) -> str:
        return "".join(self.passages(text))

    def unembedded(self, model: str) -> int:
        condition = "vector IS NULL" if self.db.get("model") == model else "1"
        return int(self.db.one(f"SELECT count(*) FROM passages WHERE {condition}"))
