"""One memory: reading it, its facts and links, pinning and forgetting it."""

from __future__ import annotations

from fleet_memory.app.browse import details_of, memories_beside
from fleet_memory.app.folders import Folders, scope_name
from fleet_memory.app.purging import (
    conversation_lines,
    erased_turns_message,
    notes_left,
    purge_memory,
    related_line,
)
from fleet_memory.app.teams import team_names
from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.core.memory import SUPERSEDES, Scope
from fleet_memory.core.names import name_key
from fleet_memory.core.paging import paged
from fleet_memory.core.patch import Edit, facts_of
from fleet_memory.core.records import TRASH_DAYS, State
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.picture import picture
from fleet_memory.web.console.records import memories_in_scope_of, record_of
from fleet_memory.web.console.request import Request, Routes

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
        "where": scope_name(runtime, memory.scope_ref),
        "facts": paged(facts_of(memory.body), request.number("facts", 1)),
        "around": paged(around, request.number("links", 1)),
        "picture": picture(around),
        "mentions": {name_key(n.memory.name): f"/memories/{n.memory.id}" for n in around[::-1]},
        "name_key": name_key(memory.name),
        "days": TRASH_DAYS,
        "targets": _promotion_targets(request),
        "folders": (folders := Folders(runtime)).choices,
        "folder": folders.key_of(memory.scope_ref.key)
        if memory.scope is Scope.PROJECT
        else folders.default,
        "successor": next(
            (n.memory for n in around if n.relation == SUPERSEDES and not n.outgoing), None
        ),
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
    is_on_its_page = memory.id in request["back"]
    return Redirect(request.listing("/memories") if is_on_its_page else request["back"], notice)


@routes.action("/memories/{id}/restore")
def restore(request: Request) -> Outcome:
    return request.back(f"Restored {memories_in_scope_of(request).restore(request['id']).name}.")


@routes.page("/memories/{id}/purge")
def ask_to_purge(request: Request) -> Outcome:
    memory = record_of(request).memory
    return Render("purge", {"memory": memory, "notes": notes_left(request.runtime, memory)})


@routes.action("/memories/{id}/purge")
def purge(request: Request) -> Outcome:
    record = record_of(request)
    if (record.state, record.memory.revision) != (State.TRASHED, request.number("revision")):
        raise Outdated("It was restored or changed meanwhile, so nothing was erased.")
    purged = purge_memory(request.runtime, request["id"])
    request.console.tasks.drop_results()
    left = [*purged.notes_left, *map(related_line, purged.related)]
    left += conversation_lines(purged.conversations)
    done = "Erased here." if left else "Erased for good."
    text = "Erasing its last traces is pending." if purged.is_pending else done
    return Redirect("/trash", Flash(text + erased_turns_message(purged.turns), details=left))


def _promotion_targets(request: Request) -> dict[str, str]:
    targets = {"user": "Every project (user scope)", "project": "The project"}
    for name in team_names(request.runtime):
        targets[f"team:{name}"] = f"Team {name}, for that repository"
        targets[f"team_wide:{name}"] = f"Team {name}, for all its repositories"
    return targets | {"docs": "The repository's docs, as a patch"}
