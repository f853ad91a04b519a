"""Projects: what their sessions start with, and binding, moving and excluding them."""

from fleet_memory.app.folders import Folders
from fleet_memory.app.project_move import move_project
from fleet_memory.app.project_start import project_start, start_tokens
from fleet_memory.app.projects import bind, find_project, list_projects, set_excluded, unbind
from fleet_memory.app.team_binding import set_team_project, teams_of_project
from fleet_memory.core.errors import NotFound
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted
from fleet_memory.mcp.cost import fixed_tokens
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console import plan_picker
from fleet_memory.web.console.outcomes import Outcome, Render
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
_START_TOKENS = CachedQuery(start_tokens, seconds=10)


@routes.page("/projects")
def projects(request: Request) -> Outcome:
    request.note_listing("/projects")
    found, folders = list_projects(request.runtime), Folders(request.runtime)
    targets = {key: label for key, label in folders.scope_refs.items() if _is_a_project(key)}
    values = {"listed": request.paged(found), "targets": targets}
    sizes = ((p, counted(p.memories, "memory", "memories")) for p in found if p.memories)
    movable = {project.id: f"{project.name} ({size})" for project, size in sizes}
    tokens = request.cached(_START_TOKENS).value or {}
    return Render("projects", values | {"movable": movable, "tokens": tokens})


@routes.page("/projects/{id}")
def project_page(request: Request) -> Outcome:
    found = list_projects(request.runtime)
    if (project := next((each for each in found if each.id == request["id"]), None)) is None:
        raise NotFound("There is no such project.")
    start = project_start(request.runtime, project, request["agent"])
    values = {
        "project": project,
        "start": start,
        "fixed_tokens": fixed_tokens(),
        "listed": request.paged(start.given),
        "teams": teams_of_project(request.runtime, project.id),
        "shared_names": [each.name for each in found if each.shared],
    }
    return Render("project", values)


@routes.action("/projects/{id}/bind")
def bind_project(request: Request) -> Outcome:
    project = find_project(request.runtime, request["id"])
    if request["do"] == "unbind":
        shared = unbind(request.runtime, project)[1]
        return request.back(f"{project.name} no longer sees the memories of {shared.name}.")
    shared = bind(request.runtime, project, request["shared"])
    return request.back(f"{project.name} now shares the memories of {shared.name}.")


@routes.action("/projects/{id}/team")
def bind_team(request: Request) -> Outcome:
    project, is_bound = find_project(request.runtime, request["id"]), bool(request["bound"])
    set_team_project(request.runtime, request["team"], project, is_bound, bool(request["default"]))
    if request["default"]:
        return request.back(f"Team saves in {project.name} now go to {request['team']}.")
    sees = "now sees" if is_bound else "no longer sees"
    return request.back(f"{project.name} {sees} the memories of the team {request['team']}.")


@routes.action("/projects/move")
def move(request: Request) -> Outcome:
    old, new = request["old"], Folders(request.runtime).project_at(request["new"])

    def look(runtime: Runtime, _: Progress) -> Render:
        seen = move_project(runtime, old, new, dry_run=True)[0]

        def work(runtime: Runtime, _: Progress) -> Render:
            done = move_project(runtime, old, new, seen=seen)[0]
            return plan_picker.result(done, "Move", "/projects")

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
