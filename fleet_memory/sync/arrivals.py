"""What has arrived and was not taken: one side of a conflict, or a change that needs review."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.store.database import Database
from fleet_memory.sync.records import SharedMemory


class PendingArrival(NamedTuple):
    remote: str
    blob: str
    shared: SharedMemory
    model_tried: bool = False


class PendingArrivals:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[PendingArrival]:
        return self._select("1", ())

    def get(self, memory_id: str) -> PendingArrival | None:
        return next(iter(self._select("memory_id = ?", (memory_id,))), None)

    def put(self, held: PendingArrival) -> None:
        row = (held.shared.id, held.remote, held.blob, held.shared.model_dump_json())
        query = "REPLACE INTO held_arrivals VALUES (?, ?, ?, ?, ?)"
        self._db.execute(query, (*row, held.model_tried))

    def drop(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM held_arrivals WHERE memory_id = ?", (memory_id,))

    def _select(self, condition: str, values: tuple[str, ...]) -> list[PendingArrival]:
        rows = self._db.execute(f"SELECT * FROM held_arrivals WHERE {condition}", values)
        return [
            PendingArrival(remote, blob, SharedMemory.model_validate_json(record), bool(tried))
            for _, remote, blob, record, tried in rows
        ]
