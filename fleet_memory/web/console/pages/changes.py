"""Who changed which memory, and taking a change back."""

from fleet_memory.app.history import ChangeEntry, latest_changes, revision_of
from fleet_memory.core.errors import NotFound
from fleet_memory.core.memory import Memory
from fleet_memory.core.paging import Paged
from fleet_memory.core.records import State
from fleet_memory.web.console.outcomes import Flash, Outcome, Render
from fleet_memory.web.console.request import Request, Routes, memories_in_scope_of, record_of

routes = Routes()
_EACH_PAGE = 20


def undoing(memory: Memory) -> str:
    """Return the action that takes back a memory's latest change."""
    return f"/memories/{memory.id}/undo/{memory.revision}"


@routes.page("/changes")
def changes(request: Request) -> Outcome:
    return Render("changes", {"memory": None, "entries": _entries(request, "")})


@routes.page("/memories/{id}/history")
def history(request: Request) -> Outcome:
    memory = record_of(request).memory
    return Render("changes", {"memory": memory, "entries": _entries(request, memory.id)})


@routes.action("/memories/{id}/undo/{revision}")
def undo(request: Request) -> Outcome:
    change = revision_of(request.runtime, request["id"], request.number("revision"))
    if change is None:
        raise NotFound("There is no such change.")
    memory = memories_in_scope_of(request).undo(change)
    fate = " It is in the trash." if record_of(request).state is State.TRASHED else ""
    return request.back(Flash(f"Reverted that change of {memory.name}.{fate}", undoing(memory)))


@routes.action("/memories/{id}/revert/{revision}")
def revert(request: Request) -> Outcome:
    number = request.number("revision")
    memory = memories_in_scope_of(request).revert(request["id"], number).memory
    return request.back(f"{memory.name} has the text of revision {number} again.")


def _entries(request: Request, memory_id: str) -> Paged[ChangeEntry]:
    number = max(request.number("page", 1), 1)
    found = latest_changes(request.runtime, _EACH_PAGE + 1, (number - 1) * _EACH_PAGE, memory_id)
    return Paged(found[:_EACH_PAGE], number, len(found) > _EACH_PAGE, None, _EACH_PAGE)
