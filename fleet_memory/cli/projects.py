from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.sources import projects as feature
from fleet_memory.sources.moving import ProjectMove
from fleet_memory.sources.projects import ProjectSummary, find_project
from fleet_memory.transfer.plan import Status

app = typer.Typer()


class Action(StrEnum):
    LIST = "list"
    MOVE = "move"
    BIND = "bind"
    UNBIND = "unbind"
    EXCLUDE = "exclude"
    INCLUDE = "include"


@command(app, "projects")
def projects(
    call: Invocation,
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    first: Annotated[
        str | None,
        typer.Argument(metavar="[PROJECT]", help="A name, id or path; for bind, the shared name."),
    ] = None,
    second: Annotated[
        str | None, typer.Argument(metavar="[OTHER]", help="Where to move, or what to bind.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """List projects, move one's memories, share a memory among several, or exclude one.

    A project that is not named is the current folder's.

    Example: fleet-memory projects move old-shop ~/repos/shop
    """
    if action in (Action.MOVE, Action.BIND) and not first:
        raise typer.BadParameter(f"{action} needs a name.")
    if (dry_run and action is not Action.MOVE) or (second and action not in _TAKING_TWO):
        raise typer.BadParameter(f"{action} takes no {'second name' if second else '--dry-run'}.")
    with call.runtime(create=action is not Action.LIST and not dry_run) as runtime:
        if action is Action.LIST:
            found = feature.list_projects(runtime)
            lines = [line for each in found for line in _lines(each)] or ["No projects yet."]
            call.result({"projects": [each.to_json() for each in found]}, lines)
        elif action is Action.MOVE:
            _move(call, runtime, first, second, dry_run)
        elif action is Action.BIND:
            project = find_project(runtime, second, create=True)
            shared = feature.bind(runtime, project, first or "")
            line = f"{project.name} now reads {shared.name}, and saves new memories there."
            call.result({"project": project.name, "bound_to": shared.name}, [line])
        elif action is Action.UNBIND:
            project = find_project(runtime, first)
            if runtime.store.projects.is_shared(project.id):  # `unbind NAME` mirrors `bind NAME`
                project, named = find_project(runtime, None), project
                if project.bound_to != named.id:
                    raise InvalidInput(f"{project.name} is not bound to {named.name}.")
            shared = feature.unbind(runtime, project)
            line = f"{project.name} no longer reads {shared.name}, whose memories stay there."
            call.result({"project": project.name, "bound_to": None}, [line])
        else:
            _exclude(call, runtime, first, action is Action.EXCLUDE)


_TAKING_TWO = (Action.MOVE, Action.BIND)


def _move(
    call: Invocation, runtime: Runtime, old: str | None, new: str | None, dry_run: bool
) -> None:
    with runtime.store.db.rehearsal() if dry_run else contextlib.nullcontext():
        source, target = find_project(runtime, old), find_project(runtime, new, create=True)
        move = ProjectMove(runtime.store, source, target)
        plan = move.plan() if dry_run else move.apply()
    lines = [f"  stays: {i.name}. {i.detail}" for i in plan.items if i.status is not Status.NEW]
    moved = counted(plan.counts()[Status.NEW], "memory", "memories")
    lines.append(f"{'Would move' if dry_run else 'Moved'} {moved} to {target.name}.")
    call.result({"items": [item.to_json() for item in plan.items], "counts": plan.counts()}, lines)


def _exclude(call: Invocation, runtime: Runtime, name: str | None, excluded: bool) -> None:
    project = find_project(runtime, name, create=excluded)
    feature.set_excluded(runtime, project, excluded)
    state = "excluded: agents neither read nor save memory there" if excluded else "included"
    call.result({"project": project.name, "excluded": excluded}, [f"{project.name} is {state}."])


def _lines(project: ProjectSummary) -> Iterator[str]:
    facts = [counted(project.memories, "memory", "memories"), f"id {project.id}"]
    facts += ["shared"] if project.shared else []
    facts += [f"bound to {project.bound_to}"] if project.bound_to else []
    facts += ["excluded"] if project.excluded else []
    facts += ["gone"] if project.gone else []
    yield f"{project.name}  ({', '.join(facts)})"
    yield from (f"    {folder}" for folder in project.working_copies)
    yield from (f"    was {folder}" for folder in project.missing if project.gone)
    if project.successor:
        move = shlex.join(["fleet-memory", "projects", "move", project.id, str(project.successor)])
        yield f"    If it lives on there: {move}"
