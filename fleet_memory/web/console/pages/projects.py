"""Listing projects, moving one's memories, and excluding one."""

from __future__ import annotations

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.sources.moving import ProjectMove
from fleet_memory.sources.projects import find_project, list_projects, set_excluded
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console import picking
from fleet_memory.web.console.outcomes import Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.places import Folders
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.page("/projects")
def projects(visit: Visit) -> Outcome:
    found, folders = list_projects(visit.runtime), Folders(visit.runtime)
    targets = {key: label for key, label in folders.places.items() if _is_a_project(key)}
    values = {"listed": paged(found, visit.number("page", 1)), "targets": targets}
    movable = {
        each.id: f"{each.name} ({counted(each.memories, 'memory', 'memories')})"
        for each in found
        if each.memories
    }
    return Show("projects", values | {"movable": movable})


@routes.action("/projects/move")
def move(visit: Visit) -> Outcome:
    old, (caller, scope) = visit["old"], Folders(visit.runtime).caller(visit["new"])
    if scope is not Scope.PROJECT:
        raise InvalidInput("Choose a project to move to.")
    new = caller.place.owner if caller.place else str(caller.checkout and caller.checkout.root)

    def mover(runtime: Runtime) -> ProjectMove:
        source, target = find_project(runtime, old), find_project(runtime, new, create=True)
        return ProjectMove(runtime.store, source, target)

    def look(runtime: Runtime, _: Progress) -> Show:
        with runtime.store.db.rehearsal():
            seen = mover(runtime).plan()

        def work(runtime: Runtime, _: Progress) -> Show:
            picking.check_unchanged(seen, (move := mover(runtime)).plan(), None)
            return picking.result(move.apply(), "Move", "/projects")

        return picking.preview(
            seen, "Move", "/projects", lambda v, _: v.start("Moving", work), False
        )

    return visit.start("Comparing the projects", look)


@routes.action("/projects/{id}/exclude")
def exclude(visit: Visit) -> Outcome:
    project, excluded = find_project(visit.runtime, visit["id"]), bool(visit["excluded"])
    set_excluded(visit.runtime, project, excluded)
    state = "excluded: agents neither read nor save memory there" if excluded else "included"
    return visit.back(f"{project.name} is {state}.")


def _is_a_project(key: str) -> bool:
    return not key.startswith((Scope.USER, Scope.TEAM))
