from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.core import clock
from fleet_memory.sharing.conflicts import resolutions, revert_resolution
from fleet_memory.store.store import Store
from fleet_memory.switch.conflicts import (
    Conflict,
    Keep,
    NoteConflict,
    find_conflicts,
    pick_conflict,
    resolve,
)

app = typer.Typer()


class Action(StrEnum):
    LIST = "list"
    DIFF = "diff"
    RESOLVE = "resolve"
    RESOLVED = "resolved"
    REVERT = "revert"


@command(app, "conflicts")
def conflicts(
    call: Invocation,
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    name: Annotated[str | None, typer.Argument(help="A conflict's name or id.")] = None,
    keep: Annotated[Keep | None, typer.Option(help="Ours, theirs, or both.")] = None,
    dry_run: DryRun = False,
) -> None:
    """List what disagrees with a note or another device, show the diffs, or resolve one.

    `resolved` shows how conflicts between devices were settled, and `revert` undoes that.

    Example: fleet-memory conflicts resolve deploys --keep theirs
    """
    with call.runtime(create=False, resume=not dry_run) as runtime:
        if action in (Action.RESOLVED, Action.REVERT):
            return _resolved(call, runtime.store, action is Action.REVERT and not dry_run, name)
        found = find_conflicts(runtime)
        found = [pick_conflict(found, name)] if name else found
        if action is not Action.RESOLVE:
            listing = {"conflicts": [conflict.to_json() for conflict in found]}
            return call.result(listing, _lines(found, action is Action.DIFF))
        if not (name and keep):
            raise typer.BadParameter("Name a conflict, and give --keep ours, theirs or both.")
        (conflict,) = found
        if dry_run:
            return call.result({"conflicts": [conflict.to_json()]}, _lines(found, True))
        if isinstance(conflict, NoteConflict) and conflict.writes_to and keep is not Keep.THEIRS:
            call.say(*_lines(found, True))
            call.confirm(f"Write our version to {conflict.folder}?")
        resolve(runtime, conflict, keep)
    result = {"name": conflict.name, "kept": keep}
    return call.result(result, [f"Resolved {conflict.name}: kept {keep}."])


def _resolved(call: Invocation, store: Store, reverts: bool, name: str | None) -> None:
    if reverts:
        if not name:
            raise typer.BadParameter("Name the memory whose resolution is to be undone.")
        other = revert_resolution(store, name)
        line = f"This device's text is back in {name}, and the other one's is in {other.name}."
        return call.result({"name": name, "beside": other.name}, [line])
    found = resolutions(store)
    lines = [f"{each.memory.name}, {clock.age(each.at)}: {each.judgment}" for each in found]
    return call.result({"resolved": [each.to_json() for each in found]}, lines or ["None."])


def _lines(found: list[Conflict], with_diffs: bool) -> Iterator[str]:
    for conflict in found:
        yield f"{conflict.id}  {conflict.name}  ({conflict.where})"
        yield conflict.diff if with_diffs else f"    {conflict.cause}"
    if not found:
        yield "No conflicts."
    elif not with_diffs:
        yield "Next: `fleet-memory conflicts diff NAME`, then `conflicts resolve NAME --keep ...`."
