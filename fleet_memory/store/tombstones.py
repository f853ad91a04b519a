"""What was forgotten, kept for good as hashes so that it is known again and never returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Place
from fleet_memory.store.database import Database, marks
from fleet_memory.store.records import State


class Tombstones:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self, memory_id: str, place: Place, origins: Iterable[str], texts: Iterable[Content]
    ) -> None:
        hashes = {content.text_hash: "text" for content in texts}
        hashes |= {digest(origin): "origin" for origin in origins if origin}
        for hashed, kind in hashes.items():
            self._db.execute(
                "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?, ?)",
                (hashed, kind, memory_id, place.key),
            )

    def lift(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM tombstones WHERE memory_id = ?", (memory_id,))

    def cover(self, content: Content, places: Sequence[Place], origin: str = "") -> bool:
        """An origin is forgotten everywhere; a text only where it was, as others may share it."""
        keys = [place.key for place in places]
        return bool(
            self._db.one(
                "SELECT 1 FROM tombstones "
                f"WHERE hash = ? OR (hash = ? AND place IN ({marks(keys)}))",
                (digest(origin), content.text_hash, *keys),
            )
        )

    def purged_hashes(self) -> set[str]:
        return set(
            self._db.column(
                "SELECT hash FROM memories m JOIN tombstones t ON t.memory_id = m.id "
                "WHERE m.state = ?",
                (State.PURGED,),
            )
        )
