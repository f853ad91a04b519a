from __future__ import annotations

from dataclasses import asdict

import typer

from fleet_memory.app.review import waiting
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.proposals import Everything, Everywhere, Names, decide, proposal_lines, show
from fleet_memory.core.records import ProposalKind
from fleet_memory.core.text import counted
from fleet_memory.upkeep.tidy import tidy_now

app = typer.Typer(rich_markup_mode=None)
tidy = group(app, "tidy", "Have the model suggest edits, merges and retirements.", "run")


@command(tidy, "ask")
def ask(call: Invocation) -> None:
    """Go through the suggestions one by one. Without a terminal, list them.

    Example: fleet-memory tidy
    """
    show(call, ProposalKind.TIDY, None, asks=True)


@command(tidy, "list")
def list_(call: Invocation, names: Names = None) -> None:
    """Show the suggestions with their diffs and evidence.

    Example: fleet-memory tidy list
    """
    show(call, ProposalKind.TIDY, names)


@command(tidy, "run")
def run(call: Invocation) -> None:
    """Ask the model now about each memory that lint or feedback doubts.

    Example: fleet-memory tidy run
    """
    with call.runtime(create=False) as runtime:
        result = tidy_now(runtime)
        pending = waiting(runtime, ProposalKind.TIDY)
    lines = [line for each in pending for line in proposal_lines(each)]
    lines.append(
        f"{counted(len(result.suggested), 'new suggestion')}, {result.kept} left as they are, "
        f"{counted(result.discarded, 'answer')} discarded. Used {result.tokens:,} of "
        f"{runtime.settings.model_tokens:,} tokens."
    )
    lines += [f"{result.left} not looked at. {result.stopped}"] if result.left else []
    call.result(asdict(result) | {"suggestions": [each.to_json() for each in pending]}, lines)
    if result.is_paused:
        raise typer.Exit(1)


@command(tidy, "approve")
def approve(
    call: Invocation,
    names: Names = None,
    everything: Everything = False,
    everywhere: Everywhere = False,
) -> None:
    """Apply suggestions.

    Example: fleet-memory tidy approve deploys
    """
    decide(call, ProposalKind.TIDY, True, names, everything, everywhere=everywhere)


@command(tidy, "reject")
def reject(
    call: Invocation,
    names: Names = None,
    everything: Everything = False,
    everywhere: Everywhere = False,
) -> None:
    """Drop suggestions. They are not made again.

    Example: fleet-memory tidy reject --all
    """
    decide(call, ProposalKind.TIDY, False, names, everything, everywhere=everywhere)
