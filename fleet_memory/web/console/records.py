"""Looking up the memory that a request's URL names."""

from __future__ import annotations

from fleet_memory.app.browse import memories_beside, record_by_id
from fleet_memory.app.memories import Memories
from fleet_memory.core.errors import NotFound
from fleet_memory.core.records import Record, State
from fleet_memory.web.console.request import Request


def record_of(request: Request) -> Record:
    """Return the record that the URL names, up to date with its file, or raise `NotFound`."""
    record = record_by_id(request.runtime, request["id"])
    if record is None or record.state is State.PURGED:
        raise NotFound("There is no such memory. It may have been erased.")
    return record


def memories_in_scope_of(request: Request) -> Memories:
    """Return `Memories` that resolve names, such as a link's, from the URL's memory's scope."""
    return memories_beside(request.runtime, record_of(request).memory)
