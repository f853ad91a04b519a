"""Incoming changes that are on hold: one side of a conflict, or a change that needs review."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.store.store import Store
from fleet_memory.store.sync_tables import ArrivalRow
from fleet_memory.sync.records import SharedMemory


class PendingArrival(NamedTuple):
    remote: str
    blob: str
    shared: SharedMemory
    model_tried: bool = False


class PendingArrivals:
    def __init__(self, store: Store) -> None:
        self._tables = store.sync
        self.drop = self._tables.drop_arrival

    def all(self, memory_id: str = "") -> list[PendingArrival]:
        return [
            PendingArrival(remote, blob, SharedMemory.model_validate_json(record), bool(tried))
            for _, remote, blob, record, tried in self._tables.arrivals(memory_id)
        ]

    def get(self, memory_id: str) -> PendingArrival | None:
        return next(iter(self.all(memory_id)), None)

    def put(self, held: PendingArrival) -> None:
        record = held.shared.model_dump_json()
        self._tables.put_arrival(ArrivalRow(held.shared.id, held.remote, held.blob, record, False))
