"""One memory: reading it, its facts and links, pinning and forgetting it."""

from __future__ import annotations

from fleet_memory.app.browse import details_of, memories_beside
from fleet_memory.app.folders import place_name
from fleet_memory.app.history import purge_memory
from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.core.names import name_key
from fleet_memory.core.paging import paged
from fleet_memory.core.patch import Edit, facts_of
from fleet_memory.core.records import State
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.picture import picture
from fleet_memory.web.console.records import memories_in_scope_of, record_of
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.worker.purge import TRASH_DAYS, erased_turns_message

routes = Routes()

_MOST_LINKS = 100


@routes.page("/memories/{id}")
def read(request: Request) -> Outcome:
    runtime, record = request.runtime, record_of(request)
    memory = record.memory
    around = memories_beside(runtime, memory).links(memory, _MOST_LINKS)
    values = {
        "memory": memory,
        "state": record.state,
        **details_of(runtime, record),
        "where": place_name(runtime, memory.place),
        "facts": paged(facts_of(memory.body), request.number("facts", 1)),
        "around": paged(around, request.number("links", 1)),
        "picture": picture(around),
        "mentions": {name_key(n.memory.name): f"/memories/{n.memory.id}" for n in around[::-1]},
        "name_key": name_key(memory.name),
        "days": TRASH_DAYS,
    }
    return Render("memory", values)


@routes.action("/memories/{id}/patch")
def patch(request: Request) -> Outcome:
    edit = Edit(**{key: request[key].strip() for key in Edit._fields if key not in ("old", "new")})
    if not any(edit._replace(relation="")):
        raise InvalidInput("Type a fact, or the name of the memory to link to.")
    saved = memories_in_scope_of(request).patch(request["id"], [edit])
    if saved.outcome == "unchanged":
        return request.back("It has that already.")
    undo = f"/memories/{saved.memory.id}/undo/{saved.memory.revision}"
    return request.back(Flash(f"Updated {saved.memory.name}.", undo))


@routes.action("/memories/{id}/pin")
def pin(request: Request) -> Outcome:
    memory = memories_in_scope_of(request).pin(request["id"], bool(request["pinned"]))
    return request.back(f"{'Pinned' if memory.pinned else 'Unpinned'} {memory.name}.")


@routes.action("/memories/{id}/forget")
def forget(request: Request) -> Outcome:
    memory = memories_in_scope_of(request).forget(request["id"])
    notice = Flash(f"Forgot {memory.name}.", f"/memories/{memory.id}/restore")
    return Redirect("/memories", notice) if memory.id in request["back"] else request.back(notice)


@routes.action("/memories/{id}/restore")
def restore(request: Request) -> Outcome:
    return request.back(f"Restored {memories_in_scope_of(request).restore(request['id']).name}.")


@routes.page("/memories/{id}/purge")
def ask_to_purge(request: Request) -> Outcome:
    return Render("purge", {"memory": record_of(request).memory})


@routes.action("/memories/{id}/purge")
def purge(request: Request) -> Outcome:
    record = record_of(request)
    if (record.state, record.memory.revision) != (State.TRASHED, request.number("revision")):
        raise Outdated("It was restored or changed meanwhile, so nothing was erased.")
    purged = purge_memory(request.runtime, request["id"])
    request.console.tasks.drop_results()
    is_erased, turns = not purged.is_pending, erased_turns_message(purged.turns)
    return Redirect(
        "/trash", f"Erased for good.{turns}" if is_erased else "Erasing its last traces is pending."
    )
