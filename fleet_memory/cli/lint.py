from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.app.lint import clear_marks, run_lint
from fleet_memory.cli import output
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.options import ScopeOption
from fleet_memory.core.text import counted

app = typer.Typer(rich_markup_mode=None)


@command(app, "lint")
def lint(
    call: Invocation,
    name: Annotated[str | None, typer.Argument(help="With --clear, only this memory.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Mark the memories as suspect.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Take the marks off.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Every project.")] = False,
    scope: ScopeOption = None,
) -> None:
    """Report memories that look stale: dead links and paths, duplicates, retired terms.

    Example: fleet-memory lint --apply
    """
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
    return call.result(
        {"findings": findings, "attention": [each._asdict() for each in result.attention]}, lines
    )
