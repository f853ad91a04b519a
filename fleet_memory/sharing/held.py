"""What has arrived and was not taken: one side of a conflict, or a change that needs review."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.sharing.format import SharedMemory
from fleet_memory.store.database import Database


class Held(NamedTuple):
    channel: str
    blob: str
    shared: SharedMemory
    model_tried: bool = False


class HeldArrivals:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Held]:
        return self._select("1", ())

    def get(self, memory_id: str) -> Held | None:
        return next(iter(self._select("memory_id = ?", (memory_id,))), None)

    def put(self, held: Held) -> None:
        row = (held.shared.id, held.channel, held.blob, held.shared.model_dump_json())
        query = "REPLACE INTO held_arrivals VALUES (?, ?, ?, ?, ?)"
        self._db.execute(query, (*row, held.model_tried))

    def drop(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM held_arrivals WHERE memory_id = ?", (memory_id,))

    def _select(self, condition: str, values: tuple[str, ...]) -> list[Held]:
        rows = self._db.execute(f"SELECT * FROM held_arrivals WHERE {condition}", values)
        return [
            Held(channel, blob, SharedMemory.model_validate_json(record), bool(tried))
            for _, channel, blob, record, tried in rows
        ]
