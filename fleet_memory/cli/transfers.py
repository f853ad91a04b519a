"""`import` and `export`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fleet_memory.cli import wording
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import AddOnly, UserMemories
from fleet_memory.core.memory import Scope
from fleet_memory.switch.by_hand import HandExport, importer_for, run_import
from fleet_memory.switch.recovery import hand_over
from fleet_memory.transfer.export_plan import WRITING, ExportOptions
from fleet_memory.transfer.plan import Plan, Status

app = typer.Typer()

Folder = Annotated[
    Path | None, typer.Argument(help="A folder of notes, for this project; or a working copy.")
]


@command(app, "import")
def import_(
    call: Invocation,
    source: Annotated[str, typer.Argument(help="An agent, or markdown.")],
    path: Folder = None,
    scope: Annotated[
        Scope | None, typer.Option(case_sensitive=False, help="Where the notes go.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Bring notes in. The source is never changed.

    Example: fleet-memory import markdown ~/notes --scope user
    """
    with call.runtime(create=not dry_run, resume=not dry_run) as runtime:
        importer = importer_for(runtime, source, path, scope)
        plan = importer.plan() if dry_run or call.can_ask else None
        if plan and dry_run:
            return call.result(_as_json(plan), _lines(plan, True, "Would import"))
        if plan and any(item.status in (Status.NEW, Status.UPDATE) for item in plan.items):
            call.say(*_lines(plan, True, "To import"))
            call.confirm("Import?")
        with call.progress() as report:
            done = run_import(runtime, importer, partial(report, "Importing"), seen=plan)
        hand_over(runtime)
    return call.result(_as_json(done), _lines(done, True, "Imported", items=plan is None))


@command(app, "export")
def export(
    call: Invocation,
    target: Annotated[str, typer.Argument(help="An agent that takes notes back.")],
    path: Folder = None,
    add_only: AddOnly = False,
    user_memories: UserMemories = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Also notes that it deleted, or has in another clone.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Write memories back as an agent's own notes, as `off` does.

    Example: fleet-memory export claude --dry-run
    """
    with call.runtime(create=not dry_run, resume=not dry_run) as runtime:
        options = ExportOptions(add_only, user_memories, everything)
        transfer = HandExport(runtime, target, path, options)
        plan = transfer.plan()
        if dry_run:
            return call.result(_as_json(plan), _lines(plan, False, "Would write back"))
        if not call.yes:
            call.say(*_lines(plan, False, "To write back"))
        if any(item.status in WRITING for item in plan.items) or not call.can_ask:
            call.confirm("Write back?")
        with call.progress() as report:
            done = transfer.apply(partial(report, "Writing back"))
    return call.result(_as_json(done), _lines(done, False, "Wrote back", items=call.yes))


def _as_json(plan: Plan) -> dict[str, Any]:
    return {
        "items": [item.to_json() for item in plan.items],
        "counts": dict(plan.counts()),
        "attention": [item._asdict() for item in plan.left_for_user()],
    }


def _lines(plan: Plan, importing: bool, heading: str, items: bool = True) -> Iterator[str]:
    if items:
        yield from wording.item_lines(plan, importing)
    yield from wording.attention_lines(list(plan.left_for_user()))
    counts = wording.import_counts if importing else wording.export_counts
    yield f"{heading}: {counts(plan.counts())}."
