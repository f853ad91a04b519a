from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fleet_memory.app.exports import export_to, left_out_of_a_part
from fleet_memory.cli import output
from fleet_memory.cli.completion import target_names
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import AddOnly, Only, UserMemories
from fleet_memory.core.errors import Outdated
from fleet_memory.transfer.export_plan import ExportOptions

app = typer.Typer(rich_markup_mode=None)

_ALL = "Also notes that were deleted there or are in another clone; for markdown, every project."


@command(app, "export")
def export(
    call: Invocation,
    target: Annotated[
        str, typer.Argument(help="An agent, markdown or bundle.", autocompletion=target_names)
    ],
    path: Annotated[Path | None, typer.Argument(help="A folder, or the bundle's file.")] = None,
    add_only: AddOnly = False,
    user_memories: UserMemories = False,
    everything: Annotated[bool, typer.Option("--all", help=_ALL)] = False,
    only: Only = None,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only this working copy's project.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Write memories as an agent's own notes, as plain notes, or as one file for a backup.

    Example: fleet-memory export bundle ~/memory.jsonl
    """
    with call.runtime(create=not dry_run, resume=not dry_run) as runtime:
        options = ExportOptions(add_only, user_memories, everything)
        work = export_to(runtime, runtime.plugins.canonical(target), path, options, project)
        plan = whole = work.plan()
        ids = None
        if only:
            plan = plan.narrowed(plan.keys_named(only))
            plan.attention = left_out_of_a_part(work) or plan.attention
            ids = {item.memory.id for item in plan.items if item.memory}
        if dry_run:
            lines = output.plan_lines(plan, False, "Would write")
            return call.result(output.plan_json(plan), lines)
        if not call.yes:
            call.say(*output.plan_lines(plan, False, "To write"))
        call.confirm("Write?")
        if call.can_ask and not work.plan().changes <= whole.changes:
            raise Outdated("The memories have changed meanwhile, so nothing was written.")
        with call.progress() as report:
            done = work.apply(partial(report, "Writing"), ids)
    return call.result(output.plan_json(done), output.plan_lines(done, False, "Wrote", call.yes))
