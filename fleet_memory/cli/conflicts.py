from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

import typer

from fleet_memory.app.conflicts import (
    Conflict,
    Keep,
    find_conflicts,
    pick_conflict,
    resolve,
    resolved_conflicts,
    undo_resolution,
)
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import Name
from fleet_memory.core import clock

app = typer.Typer(rich_markup_mode=None)
conflicts = group(
    app, "conflicts", "Settle what disagrees with a note or another device.", "diff deploys"
)

_NAME = typer.Argument(help="A conflict's name or id.")


@command(conflicts, "list")
def list_(call: Invocation) -> None:
    """List the conflicts.

    Example: fleet-memory conflicts
    """
    with call.runtime(create=False) as runtime:
        _show(call, find_conflicts(runtime), False)


@command(conflicts, "diff")
def diff(call: Invocation, name: Annotated[str | None, _NAME] = None) -> None:
    """Show how the two sides differ, of one conflict or of all.

    Example: fleet-memory conflicts diff deploys
    """
    with call.runtime(create=False) as runtime:
        found = find_conflicts(runtime)
    _show(call, [pick_conflict(found, name)] if name else found, True)


@command(conflicts, "resolve")
def resolve_(
    call: Invocation,
    name: Annotated[str, _NAME],
    keep: Annotated[Keep, typer.Option(help="Ours is the memory on this device.")],
    dry_run: DryRun = False,
) -> None:
    """Keep one side, or both.

    Example: fleet-memory conflicts resolve deploys --keep theirs
    """
    with call.runtime(create=False, resume=not dry_run) as runtime:
        conflict = pick_conflict(find_conflicts(runtime), name)
        if dry_run:
            return _show(call, [conflict], True)
        if conflict.writes_to and keep is not Keep.THEIRS:
            call.say(*_lines([conflict], True))
            call.confirm(f"Write our version to {conflict.writes_to}?")
        resolve(runtime, conflict, keep)
    result = {"name": conflict.name, "kept": keep}
    return call.result(result, [f"Resolved {conflict.name}: kept {keep}."])


@command(conflicts, "resolved")
def resolved(call: Invocation) -> None:
    """Show how conflicts between devices were settled in the last 30 days.

    Example: fleet-memory conflicts resolved
    """
    with call.runtime(create=False) as runtime:
        found = resolved_conflicts(runtime)
    lines = [
        f"{each.memory.name} ({each.memory.where}), {clock.age(each.at)}: {each.judgment}"
        for each in found
    ]
    call.result({"resolved": [each.to_json() for each in found]}, lines or ["None."])


@command(conflicts, "revert")
def revert(call: Invocation, name: Name) -> None:
    """Undo such a resolution, and keep both originals.

    Example: fleet-memory conflicts revert deploys
    """
    with call.runtime(create=False) as runtime:
        other = undo_resolution(runtime, name)
    line = f"This device's text is back in {name}, and the other one's is in {other.name}."
    call.result({"name": name, "beside": other.name}, [line])


def _show(call: Invocation, found: list[Conflict], with_diffs: bool) -> None:
    call.result({"conflicts": [each.to_json() for each in found]}, _lines(found, with_diffs))


def _lines(found: list[Conflict], with_diffs: bool) -> Iterator[str]:
    for conflict in found:
        yield f"{conflict.id}  {conflict.name}  ({conflict.where})"
        yield conflict.diff if with_diffs else f"    {conflict.cause}"
    if not found:
        yield "No conflicts."
    elif not with_diffs:
        yield "Next: `fleet-memory conflicts diff NAME`, then `conflicts resolve NAME --keep ...`."
