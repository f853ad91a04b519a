"""What was forgotten, kept for good as hashes so that it is known again and never returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from fleet_memory.core.ids import digest, plain_hash
from fleet_memory.core.memory import Content, Place
from fleet_memory.store.database import Database
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.records import State

_FACT = 12
"""A shorter line is markup, not a fact."""


class Tombstones:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self, memory_id: str, place: Place, origins: Iterable[str], texts: Iterable[Content]
    ) -> None:
        origins, texts = list(filter(None, origins)), list(texts)
        hashes = {digest(origin): "origin" for origin in origins}
        # Facts that share a file with others are easily regrouped, so each is known by itself.
        if any(SECTION_KEY.search(origin) for origin in origins):
            hashes |= {line: "line" for content in texts for line in _line_hashes(content)}
        hashes |= {content.text_hash: "text" for content in texts}
        for hashed, kind in hashes.items():
            self._db.execute(
                "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?, ?)",
                (hashed, kind, memory_id, place.key),
            )

    def lift(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM tombstones WHERE memory_id = ?", (memory_id,))

    def cover(self, content: Content, places: Sequence[Place], origin: str = "") -> bool:
        """An origin is forgotten everywhere; a text only where it was, as others may share it."""
        return bool(self._owner([content.text_hash], places)) or self.knows_origin(origin)

    def knows_origin(self, origin: str) -> bool:
        return self._owner([digest(origin)], None) is not None

    def resembled(self, content: Content, places: Sequence[Place], origin: str) -> str | None:
        """The forgotten memory that had this origin, or for a section one of these lines."""
        lines = _line_hashes(content) if SECTION_KEY.search(origin) else []
        return self._owner([digest(origin)], None) or self._owner(lines, places)

    def _owner(self, hashes: Iterable[str], places: Sequence[Place] | None) -> str | None:
        for hashed in hashes:
            rows = self._db.execute(
                "SELECT memory_id, place FROM tombstones WHERE hash = ?", (hashed,)
            )
            for memory_id, place in rows.fetchall():
                if places is None or Place.from_key(place) in places:
                    return str(memory_id)
        return None

    def purged_hashes(self) -> set[str]:
        return set(
            self._db.column(
                "SELECT hash FROM memories m JOIN tombstones t ON t.memory_id = m.id "
                "WHERE m.state = ?",
                (State.PURGED,),
            )
        )


def _line_hashes(content: Content) -> list[str]:
    return [plain_hash(line) for line in content.body.split("\n") if len(line.strip()) >= _FACT]
