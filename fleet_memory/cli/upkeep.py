"""`conflicts` and `lint`: memories that disagree or look stale."""

from collections.abc import Iterator
from typing import Annotated

import typer
from typer import Argument, Option

from fleet_memory.app import conflicts as feature
from fleet_memory.app.conflicts import Conflict, Keep
from fleet_memory.app.lint import clear_marks, run_lint
from fleet_memory.cli import output
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.cli.options import Name, ScopeOption
from fleet_memory.core import clock
from fleet_memory.core.text import counted

app = Commands()
conflicts = app.group(
    "conflicts", "Settle what disagrees with a note or another device.", "diff deploys"
)
Side = Annotated[Keep, Option(help="Ours is the memory on this device.")]
_NAME = Argument(help="A conflict's name or id.")


@command(conflicts, "list")
def list_(call: Invocation) -> None:
    """List the conflicts."""
    with call.runtime(create=False) as runtime:
        _show(call, feature.find_conflicts(runtime), False)


@command(conflicts, "diff", example="deploys")
def diff(call: Invocation, name: Annotated[str | None, _NAME] = None) -> None:
    """Show how the two sides differ, of one conflict or of all."""
    with call.runtime(create=False) as runtime:
        found = feature.find_conflicts(runtime)
    _show(call, [feature.pick_conflict(found, name)] if name else found, True)


@command(conflicts, "resolve", example="deploys --keep theirs")
def resolve_(
    call: Invocation, name: Annotated[str, _NAME], keep: Side, dry_run: DryRun = False
) -> None:
    """Keep one side, or both."""
    with call.runtime(create=False, resume=not dry_run) as runtime:
        conflict = feature.pick_conflict(feature.find_conflicts(runtime), name)
        if dry_run:
            return _show(call, [conflict], True)
        if conflict.writes_to and keep is not Keep.THEIRS:
            call.say(*_lines([conflict], True))
            call.confirm(f"Write our version to {conflict.writes_to}?")
        feature.resolve(runtime, conflict, keep)
    result = {"name": conflict.name, "kept": keep}
    return call.result(result, [f"Resolved {conflict.name}: kept {keep}."])


@command(conflicts, "resolved")
def resolved(call: Invocation) -> None:
    """Show how conflicts between devices were settled in the last 30 days."""
    with call.runtime(create=False) as runtime:
        found = feature.resolved_conflicts(runtime)
    lines = [
        f"{each.memory.name} ({each.memory.where}), {clock.age(each.at)}: {each.judgment}"
        for each in found
    ]
    call.result({"resolved": [each.to_json() for each in found]}, lines or ["None."])


@command(conflicts, "revert", example="deploys")
def revert(call: Invocation, name: Name) -> None:
    """Undo such a resolution, and keep both originals."""
    with call.runtime(create=False) as runtime:
        other = feature.undo_resolution(runtime, name)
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


@command(app, "lint", example="--apply")
def lint(
    call: Invocation,
    name: Annotated[str | None, Argument(help="With --clear, only this memory.")] = None,
    apply: Annotated[bool, Option("--apply", help="Mark the memories as suspect.")] = False,
    clear: Annotated[bool, Option("--clear", help="Take the marks off.")] = False,
    everything: Annotated[bool, Option("--all", help="Every project.")] = False,
    scope: ScopeOption = None,
) -> None:
    """Report memories that look stale: dead links and paths, duplicates, retired terms."""
    if (apply and clear) or (name and not clear):
        raise typer.BadParameter("Give --apply, or --clear with or without a name.")
    with call.runtime(create=False) as runtime:
        if clear:
            suspect = clear_marks(runtime, name, everything, scope)
            line = f"Cleared {counted(len(suspect), 'memory', 'memories')}."
            return call.result({"cleared": [memory.name for memory in suspect]}, [line])
        result = run_lint(runtime, everything, scope, apply)
    lines = [f"{f.memory.name} ({f.memory.where}): {f.kind}: {f.detail}" for f in result.findings]
    lines += output.attention_lines(result.attention)
    count = counted(len({f.memory.id for f in result.findings}), "memory", "memories")
    if not result.findings:
        lines.append("Not everything was checked." if result.attention else "Nothing looks stale.")
    elif apply:
        lines.append(f"Marked {count} as suspect. `fleet-memory lint --clear [NAME]` undoes that.")
    else:
        lines.append(f"Found in {count}. With --apply, agents are told of it.")
    if result.dismissed:
        dismissed = counted(len(result.dismissed), "finding")
        lines.append(f"Left out: {dismissed} that you dismissed. --apply brings those back.")
    findings = [finding.to_json() for finding in result.findings]
    attention = [each._asdict() for each in result.attention]
    return call.result({"findings": findings, "attention": attention}, lines)
