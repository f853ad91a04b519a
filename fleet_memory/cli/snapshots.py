from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fleet_memory.app.snapshots import SnapshotSelection
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.cli.options import Agents
from fleet_memory.core import clock
from fleet_memory.core.text import counted
from fleet_memory.transfer.snapshot_restore import Difference
from fleet_memory.transfer.snapshots import Snapshot

app = Commands()
snapshots = app.group("snapshots", "Keep and restore copies of the agents' own notes.", "diff")

Changes = list[Difference]
Id = Annotated[str | None, Argument(metavar="[ID]", help="Default: the newest.")]
Project = Annotated[Path | None, Option(metavar="DIR", help="Only this working copy's notes.")]


@command(snapshots, "list", example="--agent claude")
def list_(call: Invocation, agents: Agents = None, project: Project = None) -> None:
    """List the snapshots, the newest first."""
    with call.runtime(create=False) as runtime:
        _show(call, SnapshotSelection(runtime, agents or (), project).listed())


@command(snapshots, "take")
def take(call: Invocation, agents: Agents = None, project: Project = None) -> None:
    """Take one now."""
    with call.runtime() as runtime:
        _show(call, SnapshotSelection(runtime, agents or (), project).take())


@command(snapshots, "diff", example="--project .")
def diff(
    call: Invocation, snapshot_id: Id = None, agents: Agents = None, project: Project = None
) -> None:
    """Compare one with the notes as they are."""
    with call.runtime(create=False) as runtime:
        choice = SnapshotSelection(runtime, agents or (), project)
        changes = choice.differences(snapshot := choice.pick(snapshot_id))
    call.result(_json(snapshot, changes), [each.diff for each in changes] or [_same(snapshot)])


@command(snapshots, "restore", example="--agent claude --project .")
def restore(
    call: Invocation,
    snapshot_id: Id = None,
    agents: Agents = None,
    project: Project = None,
    dry_run: DryRun = False,
) -> None:
    """Put the notes back as they were then."""
    with call.runtime(create=False, resume=not dry_run) as runtime:
        choice = SnapshotSelection(runtime, agents or (), project)
        snapshot = choice.pick(snapshot_id)
        _restore(call, choice, snapshot, choice.differences(snapshot), dry_run)


@command(snapshots, "undo")
def undo(call: Invocation, dry_run: DryRun = False) -> None:
    """Take the last restore back."""
    with call.runtime(create=False, resume=not dry_run) as runtime:
        choice = SnapshotSelection(runtime, (), None)
        _restore(call, choice, *choice.before_last_restore(), dry_run)


def _restore(
    call: Invocation, choice: SnapshotSelection, snapshot: Snapshot, changes: Changes, dry_run: bool
) -> None:
    for change in changes:
        warning = "  (forgotten here; the agent gets it back)" * choice.was_forgotten(change)
        call.say(f"{change.status}: {change.path}{warning}")
    if dry_run or not changes:
        return call.result(_json(snapshot, changes), [] if changes else [_same(snapshot)])
    call.confirm(f"Restore snapshot {snapshot.id}?")
    before = choice.restore(snapshot, changes)
    done = f"Restored {counted(len(changes), 'file')}. `fleet-memory snapshots undo` takes it back."
    return call.result(_json(snapshot, changes) | {"undo": before.id}, [done])


def _same(snapshot: Snapshot) -> str:
    return f"The notes are as in snapshot {snapshot.id}."


def _show(call: Invocation, found: list[Snapshot]) -> None:
    lines = []
    for snapshot in found:
        size = counted(len(snapshot.folders), "folder")
        when = clock.iso(snapshot.at)
        lines.append(f"{snapshot.id}  {snapshot.agent}  {when}  {size}, {snapshot.reason}")
        lines += [f"    left out: {path}" for path in snapshot.left_out]
    listing = [asdict(snapshot) | {"at": clock.iso(snapshot.at)} for snapshot in found]
    call.result({"snapshots": listing}, lines or ["No snapshots."])


def _json(snapshot: Snapshot, changes: Changes) -> dict[str, Any]:
    files = [{"path": str(each.path), "status": each.status, "diff": each.diff} for each in changes]
    return {"snapshot": snapshot.id, "files": files}
