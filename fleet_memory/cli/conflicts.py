from __future__ import annotations

from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.switch.conflicts import Conflict, Keep, find_conflicts, pick_conflict, resolve

app = typer.Typer()


class Action(StrEnum):
    LIST = "list"
    DIFF = "diff"
    RESOLVE = "resolve"


@command(app, "conflicts")
def conflicts(
    call: Invocation,
    action: Annotated[Action, typer.Argument()] = Action.LIST,
    name: Annotated[str | None, typer.Argument(help="A conflict's name or id.")] = None,
    keep: Annotated[Keep | None, typer.Option(help="Our memory, their note, or both.")] = None,
    dry_run: DryRun = False,
) -> None:
    """List notes and memories that disagree, show their diffs, or resolve one.

    Example: fleet-memory conflicts resolve deploys --keep theirs
    """
    with call.runtime(create=False, resume=not dry_run) as runtime:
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
        if conflict.writes_to and keep is not Keep.THEIRS:
            call.say(*_lines(found, True))
            call.confirm(f"Write our version to {conflict.folder}?")
        resolve(runtime, conflict, keep)
    result = {"name": conflict.item.name, "kept": keep}
    return call.result(result, [f"Resolved {conflict.item.name}: kept {keep}."])


def _lines(found: list[Conflict], with_diffs: bool) -> Iterator[str]:
    for conflict in found:
        yield f"{conflict.id}  {conflict.item.name}  ({conflict.item.path})"
        yield conflict.diff if with_diffs else f"    {conflict.item.detail.partition(' `')[0]}"
    if not found:
        yield "No conflicts."
    elif not with_diffs:
        yield "Next: `fleet-memory conflicts diff NAME`, then `conflicts resolve NAME --keep ...`."
