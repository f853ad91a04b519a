from collections.abc import Iterator
from typing import Annotated

from typer import Argument

from fleet_memory.app import projects as feature
from fleet_memory.app.project_move import move_project
from fleet_memory.app.projects import ProjectSummary, find_project
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.core.text import counted
from fleet_memory.platform import terminal
from fleet_memory.transfer.plan import ItemStatus

app = Commands()
projects = app.group("projects", "List, move, join and exclude projects.", "exclude ~/repos/client")

_ANY = "A name, an id or a path."
OldProject = Annotated[str, Argument(help=_ANY)]
SharedName = Annotated[str, Argument(help="The name that they share.")]
Project = Annotated[str | None, Argument(help=f"{_ANY} Default: the current folder's.")]


@command(projects, "list")
def list_(call: Invocation) -> None:
    """List the projects, with their counts and working copies."""
    with call.runtime(create=False) as runtime:
        found = feature.list_projects(runtime)
    lines = [line for each in found for line in _lines(each)] or ["No projects yet."]
    call.result({"projects": [each.to_json() for each in found]}, lines)


@command(projects, "move", example="old-shop ~/repos/shop")
def move(call: Invocation, old: OldProject, new: Project = None, dry_run: DryRun = False) -> None:
    """Carry one project's memories over to another. Nothing there is overwritten."""
    with call.runtime(create=not dry_run) as runtime:
        plan, target = move_project(runtime, old, new, dry_run)
    lines = [item.message for item in plan.attention]
    staying = (item for item in plan.items if item.status is not ItemStatus.NEW)
    lines += (f"  stays: {item.name}. {item.detail}" for item in staying)
    moved = counted(plan.counts()[ItemStatus.NEW], "memory", "memories")
    lines.append(f"{'Would move' if dry_run else 'Moved'} {moved} to {target.name}.")
    result = {"items": [item.to_json() for item in plan.items], "counts": plan.counts()}
    call.result(result | {"attention": [item._asdict() for item in plan.attention]}, lines)


@command(projects, "bind", example="shop-platform")
def bind(call: Invocation, name: SharedName, project: Project = None) -> None:
    """Let several repositories share one memory."""
    with call.runtime() as runtime:
        found = find_project(runtime, project, create=True)
        shared = feature.bind(runtime, found, name)
    line = f"{found.name} now reads {shared.name}, and saves new memories there."
    call.result({"project": found.name, "bound_to": shared.name}, [line])


@command(projects, "unbind")
def unbind(call: Invocation, project: Project = None) -> None:
    """End that. The shared memories stay with the shared name."""
    with call.runtime() as runtime:
        found, shared = feature.unbind(runtime, find_project(runtime, project))
    line = f"{found.name} no longer reads {shared.name}, whose memories stay there."
    call.result({"project": found.name, "bound_to": None}, [line])


@command(projects, "exclude", example="~/repos/client")
def exclude(call: Invocation, project: Project = None) -> None:
    """Keep agents from reading or saving any memory there."""
    _exclude(call, project, True)


@command(projects, "include")
def include(call: Invocation, project: Project = None) -> None:
    """End an exclusion."""
    _exclude(call, project, False)


def _exclude(call: Invocation, name: str | None, excluded: bool) -> None:
    with call.runtime() as runtime:
        project = find_project(runtime, name, create=excluded)
        feature.set_excluded(runtime, project, excluded)
    state = "excluded: agents neither read nor save memory there" if excluded else "included"
    call.result({"project": project.name, "excluded": excluded}, [f"{project.name} is {state}."])


def _lines(project: ProjectSummary) -> Iterator[str]:
    facts = [counted(project.memories, "memory", "memories"), f"id {project.id}"]
    facts += ["shared"] if project.shared else []
    facts += [f"bound to {project.bound_to}"] if project.bound_to else []
    facts += ["excluded"] if project.excluded else []
    facts += ["gone" if project.missing else "no working copy here"] if project.gone else []
    yield f"{project.name}  ({', '.join(facts)})"
    yield from (f"    {folder}" for folder in project.working_copies)
    yield from (f"    was {folder}" for folder in project.missing if project.gone)
    if project.successor:
        move = terminal.join(
            ["fleet-memory", "projects", "move", project.id, str(project.successor)]
        )
        yield f"    If it lives on there: {move}"
