from __future__ import annotations

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import Agents
from fleet_memory.core import clock
from fleet_memory.core.text import counted
from fleet_memory.switch.snapshot_choice import SnapshotChoice
from fleet_memory.transfer.snapshot_restore import Difference
from fleet_memory.transfer.snapshots import Snapshot

app = typer.Typer()


class Action(StrEnum):
    LIST = "list"
    TAKE = "take"
    DIFF = "diff"
    RESTORE = "restore"
    UNDO = "undo"


@command(app, "snapshots")
def snapshots(
    call: Invocation,
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    snapshot_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: the newest.")
    ] = None,
    agents: Agents = None,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only this working copy's notes.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """List, take, diff or restore copies of the agents' own notes, or undo a restore.

    Example: fleet-memory snapshots restore --agent claude --project .
    """
    with call.runtime(create=action is Action.TAKE, resume=not dry_run) as runtime:
        choice = SnapshotChoice(runtime, agents or (), project)
        if action in (Action.LIST, Action.TAKE):
            return _show(call, choice.take() if action is Action.TAKE else choice.listed())
        if action is Action.UNDO:
            snapshot, changes = choice.before_last_restore()
        else:
            snapshot = choice.pick(snapshot_id)
            changes = choice.differences(snapshot)
        result: dict[str, Any] = {"snapshot": snapshot.id, "files": list(map(_file_json, changes))}
        if not changes:
            return call.result(result, [f"The notes are as in snapshot {snapshot.id}."])
        if action is Action.DIFF:
            return call.result(result, (change.diff for change in changes))
        for change in changes:
            warning = "  (forgotten here; the agent gets it back)" * choice.was_forgotten(change)
            call.say(f"{change.status}: {change.path}{warning}")
        if dry_run:
            return call.result(result)
        call.confirm(f"Restore snapshot {snapshot.id}?")
        undo = choice.restore(snapshot, changes)
    done = f"Restored {counted(len(changes), 'file')}. `fleet-memory snapshots undo` takes it back."
    return call.result(result | {"undo": undo.id}, [done])


def _show(call: Invocation, found: list[Snapshot]) -> None:
    lines = []
    for snapshot in found:
        size = counted(len(snapshot.folders), "folder")
        when = clock.iso(snapshot.at)
        lines.append(f"{snapshot.id}  {snapshot.agent}  {when}  {size}, {snapshot.reason}")
        lines += [f"    left out: {path}" for path in snapshot.left_out]
    listing = [asdict(snapshot) | {"at": clock.iso(snapshot.at)} for snapshot in found]
    call.result({"snapshots": listing}, lines or ["No snapshots."])


def _file_json(change: Difference) -> dict[str, str]:
    return {"path": str(change.path), "status": change.status, "diff": change.diff}
