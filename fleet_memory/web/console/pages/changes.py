"""Who changed what: in the whole store, and in one memory."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import NotFound
from fleet_memory.store.operations import can_be_undone
from fleet_memory.store.records import Record, Revision, State
from fleet_memory.web.console.outcomes import Notice, Outcome, Show
from fleet_memory.web.console.paging import Paged
from fleet_memory.web.console.records import memories_around, record_of
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_EACH_PAGE = 20


class Entry(NamedTuple):
    revision: Revision
    record: Record
    diff: str

    @property
    def can_be_undone(self) -> bool:
        return can_be_undone(self.record, self.revision)


@routes.page("/changes")
def changes(visit: Visit) -> Outcome:
    return Show("changes", {"memory": None, "entries": _entries(visit, "")})


@routes.page("/memories/{id}/history")
def history(visit: Visit) -> Outcome:
    memory = record_of(visit).memory
    return Show("changes", {"memory": memory, "entries": _entries(visit, memory.id)})


@routes.action("/memories/{id}/undo/{revision}")
def undo(visit: Visit) -> Outcome:
    change = visit.store.records.revision(visit["id"], visit.number("revision"))
    if change is None:
        raise NotFound("There is no such change.")
    memory = memories_around(visit).undo(change)
    fate = " It is in the trash." if record_of(visit).state is State.TRASHED else ""
    undo_that = f"/memories/{memory.id}/undo/{memory.revision}"
    return visit.back(Notice(f"Reverted that change of {memory.name}.{fate}", undo_that))


@routes.action("/memories/{id}/revert/{revision}")
def revert(visit: Visit) -> Outcome:
    number = visit.number("revision")
    memory = memories_around(visit).revert(visit["id"], number).memory
    return visit.back(f"{memory.name} has the text of revision {number} again.")


def _entries(visit: Visit, memory_id: str) -> Paged[Entry]:
    records, number = visit.store.records, max(visit.number("page", 1), 1)
    found = records.latest_revisions(_EACH_PAGE + 1, (number - 1) * _EACH_PAGE, memory_id)
    entries = []
    for revision in found[:_EACH_PAGE]:
        earlier = revision.number > 1 and records.revision(revision.memory_id, revision.number - 1)
        diff = content_diff(earlier.content if earlier else None, revision.content)
        if record := records.get(revision.memory_id):
            entries.append(Entry(revision, record, diff))
    return Paged(entries, number, len(found) > _EACH_PAGE, None, _EACH_PAGE)
