"""When and where a memory reaches agents: its triggers, its guard and its scope."""

from __future__ import annotations

from functools import partial

from fleet_memory.app.folders import Folders, scope_name
from fleet_memory.app.guards import advice_on, make_guard, remove_guard
from fleet_memory.app.promotion import TakesFromTeam, patch_for, promote, promote_to_team
from fleet_memory.core.errors import InvalidInput, Outdated
from fleet_memory.core.memory import Scope
from fleet_memory.core.properties import listed
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.records import memories_in_scope_of, record_of
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_TARGETS = ("user", "project", "team", "team_wide", "docs")


@routes.action("/memories/{id}/triggers")
def set_triggers(request: Request) -> Outcome:
    now = listed(record_of(request).memory.properties, "triggers")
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
            return Render(
                "take_from_team", {"memory": memory, "warning": str(warning)}, 200, agreed
            )
        moved = promoted.memory
        where = scope_name(runtime, moved.scope_ref)
        is_already = moved.scope_ref == memory.scope_ref and not promoted.waits_for
        said = f"{moved.name} is already in {where}." if is_already else promoted.message(where)
        return Redirect(f"/memories/{moved.id}", said)

    def agreed(request: Request) -> Outcome:
        return request.start("Promoting the memory", partial(work, from_team=True), folder)

    return request.start("Promoting the memory", work, folder)
