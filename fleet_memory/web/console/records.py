"""The memory that a page's address names."""

from __future__ import annotations

from fleet_memory.core.errors import NotFound
from fleet_memory.store.caller import Caller
from fleet_memory.store.operations import Memories
from fleet_memory.store.records import Record, State
from fleet_memory.web.console.visit import Visit


def record_of(visit: Visit) -> Record:
    """As its file has it now."""
    records = visit.store.records
    if (record := records.get(visit["id"])) and visit.store.verified([record]) != [record]:
        record = records.get(visit["id"])
    if record is None or record.state is State.PURGED:
        raise NotFound("There is no such memory. It may have been erased.")
    return record


def memories_around(visit: Visit) -> Memories:
    """Names, such as a link's, then mean what they do from that memory's place."""
    return Memories(visit.store, Caller(place=record_of(visit).memory.place))
