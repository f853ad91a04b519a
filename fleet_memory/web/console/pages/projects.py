"""Listing projects, moving one's memories, and excluding one."""

from __future__ import annotations

from fleet_memory.app.folders import Folders
from fleet_memory.app.project_move import move_project
from fleet_memory.app.projects import find_project, list_projects, set_excluded
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Scope
from fleet_memory.core.paging import paged
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console import plan_picker
from fleet_memory.web.console.outcomes import Outcome, Render
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


@routes.page("/projects")
def projects(request: Request) -> Outcome:
    found, folders = list_projects(request.runtime), Folders(request.runtime)
    targets = {key: label for key, label in folders.places.items() if _is_a_project(key)}
    values = {"listed": paged(found, request.number("page", 1)), "targets": targets}
    movable = {
        each.id: f"{each.name} ({counted(each.memories, 'memory', 'memories')})"
        for each in found
        if each.memories
    }
    return Render("projects", values | {"movable": movable})


@routes.action("/projects/move")
def move(request: Request) -> Outcome:
    old, (principal, scope) = request["old"], Folders(request.runtime).principal(request["new"])
    if scope is not Scope.PROJECT:
        raise InvalidInput("Choose a project to move to.")
    new = (
        principal.place.owner
        if principal.place
        else str(principal.checkout and principal.checkout.root)
    )

    def look(runtime: Runtime, _: Progress) -> Render:
        seen = move_project(runtime, old, new, dry_run=True)[0]

        def work(runtime: Runtime, _: Progress) -> Render:
            plan_picker.check_unchanged(
                seen, move_project(runtime, old, new, dry_run=True)[0], None
            )
            return plan_picker.result(move_project(runtime, old, new)[0], "Move", "/projects")

        return plan_picker.preview(
            seen, "Move", "/projects", lambda v, _: v.start("Moving", work), False
        )

    return request.start("Comparing the projects", look)


@routes.action("/projects/{id}/exclude")
def exclude(request: Request) -> Outcome:
    project, excluded = find_project(request.runtime, request["id"]), bool(request["excluded"])
    set_excluded(request.runtime, project, excluded)
    state = "excluded: agents neither read nor save memory there" if excluded else "included"
    return request.back(f"{project.name} is {state}.")


def _is_a_project(key: str) -> bool:
    return not key.startswith((Scope.USER, Scope.TEAM))
