"""The `guard` command."""

from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.app.guards import advice_on, list_guards, make_guard, remove_guard
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.options import ScopeOption

app = typer.Typer(rich_markup_mode=None)


@command(app, "guard")
def guard(
    call: Invocation,
    name: Annotated[
        str | None, typer.Argument(help="The memory. Without it, list the guards.")
    ] = None,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(help="Commands or paths, each in quotes. Default: its triggers."),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Make it a plain memory again.")] = False,
    scope: ScopeOption = None,
) -> None:
    """Have a memory stop a matching tool call once, with its text as the reason.

    Example: fleet-memory guard no-force-push 'git push --force' 'git push -f'
    """
    if off and (patterns or not name):
        raise typer.BadParameter("--off takes a memory's name, and no pattern.")
    with call.runtime(create=False) as runtime:
        guards, advice = list_guards(runtime), []
        if name and off:
            guards = [remove_guard(runtime, name, scope)]
        elif name:
            made = make_guard(runtime, name, patterns or (), scope)
            guards, advice = [made], advice_on(runtime, made, guards)
    listing = [{"id": m.id, "name": m.name, "patterns": each} for m, each in guards]
    lines = [f"{m.name} ({m.where}) stops {', '.join(each) or 'nothing'}" for m, each in guards]
    call.result(
        {"guards": listing} | ({"advice": advice} if advice else {}),
        [*lines, *advice] or ["No memory is a guard."],
    )
