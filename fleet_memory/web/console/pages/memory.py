"""One memory: reading and changing it, when and where it reaches agents, and its history."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fleet_memory.app import purging
from fleet_memory.app.browse import details_of, memories_beside
from fleet_memory.app.folders import Folders, scope_name
from fleet_memory.app.guards import advice_on, make_guard, remove_guard
from fleet_memory.app.history import ChangeEntry, latest_changes, revision_of
from fleet_memory.app.links import Neighbour
from fleet_memory.app.promotion import TakesFromTeam, patch_for, promote, promote_to_team
from fleet_memory.app.teams import team_names
from fleet_memory.core.errors import InvalidInput, NotFound, Outdated
from fleet_memory.core.memory import SUPERSEDES, Scope
from fleet_memory.core.names import name_key
from fleet_memory.core.paging import Paged
from fleet_memory.core.patch import Edit, facts_of
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import TRASH_DAYS, State
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes, memories_in_scope_of, record_of

routes = Routes()
_MOST_LINKS = 100
_TARGETS = ("user", "project", "team", "team_wide", "docs")
_EACH_PAGE = 20
_EACH_SIDE = 7
_ROW = 48


@routes.page("/memories/{id}")
def read(request: Request) -> Outcome:
    runtime, record = request.runtime, record_of(request)
    memory = record.memory
    around = memories_beside(runtime, memory).links(memory, _MOST_LINKS)
    folders, is_of_a_project = Folders(runtime), memory.scope is Scope.PROJECT
    successors = (n.memory for n in around if n.relation == SUPERSEDES and not n.outgoing)
    values = {
        "memory": memory,
        "state": record.state,
        **details_of(runtime, record),
        "where": scope_name(runtime, memory.scope_ref),
        "facts": request.paged(facts_of(memory.body), "facts"),
        "around": request.paged(around, "links"),
        "picture": picture(around),
        "mentions": {name_key(n.memory.name): f"/memories/{n.memory.id}" for n in around[::-1]},
        "name_key": name_key(memory.name),
        "days": TRASH_DAYS,
        "targets": _promotion_targets(request),
        "folders": folders.choices,
        "folder": folders.key_of(memory.scope_ref.key) if is_of_a_project else folders.default,
        "successor": next(successors, None),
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
    return Render("purge", {"memory": memory, "notes": purging.notes_left(request.runtime, memory)})


@routes.action("/memories/{id}/purge")
def purge(request: Request) -> Outcome:
    record = record_of(request)
    if (record.state, record.memory.revision) != (State.TRASHED, request.number("revision")):
        raise Outdated("It was restored or changed meanwhile, so nothing was erased.")
    purged = purging.purge_memory(request.runtime, request["id"])
    request.console.tasks.drop_results()
    left = [*purged.notes_left, *map(purging.related_line, purged.related)]
    left += purging.conversation_lines(purged.conversations)
    done = "Erased here." if left else "Erased for good."
    text = "Erasing its last traces is pending." if purged.is_pending else done
    text += purging.erased_turns_message(purged.turns)
    return Redirect("/trash", Flash(text, details=left))


def _promotion_targets(request: Request) -> dict[str, str]:
    targets = {"user": "Every project (user scope)", "project": "The project"}
    for name in team_names(request.runtime):
        targets[f"team:{name}"] = f"Team {name}, for that repository"
        targets[f"team_wide:{name}"] = f"Team {name}, for all its repositories"
    return targets | {"docs": "The repository's docs, as a patch"}


@routes.action("/memories/{id}/triggers")
def set_triggers(request: Request) -> Outcome:
    now = values_of(record_of(request).memory.properties, "triggers")
    if now != request.lines("was.triggers"):
        cause = f"Its triggers were changed meanwhile, to {', '.join(now) or 'none'}."
        raise Outdated(f"{cause} Save again to replace them.").at("triggers")
    saved = memories_in_scope_of(request).set_triggers(request["id"], request.lines("triggers"))
    if saved.outcome == "unchanged":
        return request.back("Nothing changed.")
    undo = f"/memories/{saved.memory.id}/undo/{saved.memory.revision}"
    return request.back(Flash("Saved its triggers.", undo))


@routes.action("/memories/{id}/guard")
def set_guard(request: Request) -> Outcome:
    memory = record_of(request).memory
    if request["do"] == "remove":
        remove_guard(request.runtime, memory.id, None)
        return request.back(f"{memory.name} no longer stops anything.")
    guard = make_guard(request.runtime, memory.id, request.lines("patterns"), None)
    stops = f"{memory.name} now stops {', '.join(guard.patterns)}."
    return request.back(" ".join([stops, *advice_on(request.runtime, guard, ())]))


@routes.action("/memories/{id}/promote")
def promote_memory(request: Request) -> Outcome:
    memory, (to, _, team) = record_of(request).memory, request["to"].partition(":")
    if to not in _TARGETS:
        raise InvalidInput("Choose where it goes.").at("to")
    folder = Folders(request.runtime).path(request["folder"])
    if folder is None and to != "user":
        raise InvalidInput("Choose the project.").at("folder")

    def work(runtime: Runtime, _: Progress, from_team: bool = False) -> Redirect | Render:
        if to == "docs":
            values = {"memory": memory, "folder": folder, "patch": patch_for(runtime, memory.id)}
            return Render("patch", values)
        try:
            if to.startswith("team"):
                promoted = promote_to_team(runtime, memory.id, team, to == "team_wide", from_team)
            else:
                promoted = promote(runtime, memory.id, Scope(to), from_team=from_team)
        except TakesFromTeam as warning:
            values = {"memory": memory, "warning": str(warning)}
            return Render("take_from_team", values, 200, confirm)
        moved = promoted.memory
        where = scope_name(runtime, moved.scope_ref)
        is_already = moved.scope_ref == memory.scope_ref and not promoted.waits_for
        said = f"{moved.name} is already in {where}." if is_already else promoted.message(where)
        return Redirect(f"/memories/{moved.id}", said)

    def confirm(request: Request) -> Outcome:
        return request.start("Promoting the memory", partial(work, from_team=True), folder)

    return request.start("Promoting the memory", work, folder)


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
    undo_that = f"/memories/{memory.id}/undo/{memory.revision}"
    return request.back(Flash(f"Reverted that change of {memory.name}.{fate}", undo_that))


@routes.action("/memories/{id}/revert/{revision}")
def revert(request: Request) -> Outcome:
    number = request.number("revision")
    memory = memories_in_scope_of(request).revert(request["id"], number).memory
    return request.back(f"{memory.name} has the text of revision {number} again.")


def _entries(request: Request, memory_id: str) -> Paged[ChangeEntry]:
    number = max(request.number("page", 1), 1)
    found = latest_changes(request.runtime, _EACH_PAGE + 1, (number - 1) * _EACH_PAGE, memory_id)
    return Paged(found[:_EACH_PAGE], number, len(found) > _EACH_PAGE, None, _EACH_PAGE)


class Node(NamedTuple):
    neighbour: Neighbour
    y: int


class Picture(NamedTuple):
    nodes: list[Node]
    height: int
    left_out: int


def picture(around: Sequence[Neighbour]) -> Picture:
    """Lay out a memory's links: incoming ones on the left, outgoing on the right."""
    sides = [[n for n in around if n.outgoing is way][:_EACH_SIDE] for way in (False, True)]
    height = max(map(len, sides)) * _ROW + _ROW // 2
    nodes = [
        Node(neighbour, height // 2 + round((row - (len(side) - 1) / 2) * _ROW))
        for side in sides
        for row, neighbour in enumerate(side)
    ]
    return Picture(nodes, height, len(around) - len(nodes))
