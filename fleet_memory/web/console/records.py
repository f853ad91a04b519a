"""The memory that a page's address names."""

from __future__ import annotations

from fleet_memory.app.memories import Memories
from fleet_memory.core.errors import NotFound
from fleet_memory.store.principal import Principal
from fleet_memory.store.records import Record, State
from fleet_memory.web.console.request import Request


def record_of(request: Request) -> Record:
    """As its file has it now."""
    records = request.store.records
    if (record := records.get(request["id"])) and request.store.verified([record]) != [record]:
        record = records.get(request["id"])
    if record is None or record.state is State.PURGED:
        raise NotFound("There is no such memory. It may have been erased.")
    return record


def memories_around(request: Request) -> Memories:
    """Names, such as a link's, then mean what they do from that memory's place."""
    return Memories(request.store, Principal(place=record_of(request).memory.place))
