"""Who changed what: in the whole store, and in one memory."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.app.memories import can_be_undone
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import NotFound
from fleet_memory.core.records import Record, Revision, State
from fleet_memory.web.console.outcomes import Flash, Outcome, Render
from fleet_memory.web.console.paging import Paged
from fleet_memory.web.console.records import memories_around, record_of
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_EACH_PAGE = 20


class ChangeRow(NamedTuple):
    revision: Revision
    record: Record
    diff: str

    @property
    def can_be_undone(self) -> bool:
        return can_be_undone(self.record, self.revision)


@routes.page("/changes")
def changes(request: Request) -> Outcome:
    return Render("changes", {"memory": None, "entries": _entries(request, "")})


@routes.page("/memories/{id}/history")
def history(request: Request) -> Outcome:
    memory = record_of(request).memory
    return Render("changes", {"memory": memory, "entries": _entries(request, memory.id)})


@routes.action("/memories/{id}/undo/{revision}")
def undo(request: Request) -> Outcome:
    change = request.store.records.revision(request["id"], request.number("revision"))
    if change is None:
        raise NotFound("There is no such change.")
    memory = memories_around(request).undo(change)
    fate = " It is in the trash." if record_of(request).state is State.TRASHED else ""
    undo_that = f"/memories/{memory.id}/undo/{memory.revision}"
    return request.back(Flash(f"Reverted that change of {memory.name}.{fate}", undo_that))


@routes.action("/memories/{id}/revert/{revision}")
def revert(request: Request) -> Outcome:
    number = request.number("revision")
    memory = memories_around(request).revert(request["id"], number).memory
    return request.back(f"{memory.name} has the text of revision {number} again.")


def _entries(request: Request, memory_id: str) -> Paged[ChangeRow]:
    records, number = request.store.records, max(request.number("page", 1), 1)
    found = records.latest_revisions(_EACH_PAGE + 1, (number - 1) * _EACH_PAGE, memory_id)
    entries = []
    for revision in found[:_EACH_PAGE]:
        earlier = revision.number > 1 and records.revision(revision.memory_id, revision.number - 1)
        diff = content_diff(earlier.content if earlier else None, revision.content)
        if record := records.get(revision.memory_id):
            entries.append(ChangeRow(revision, record, diff))
    return Paged(entries, number, len(found) > _EACH_PAGE, None, _EACH_PAGE)
