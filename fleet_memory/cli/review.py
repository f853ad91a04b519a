from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.proposals import Everything, Everywhere, Names, decide, show
from fleet_memory.core.records import ProposalKind

app = typer.Typer(rich_markup_mode=None)
review = group(
    app,
    "review",
    "Decide on held changes, and on corrections that no agent saved.",
    "approve --all",
)

Suggestions = Annotated[
    bool, typer.Option("--suggestions", help="With --all: the corrections, not the held changes.")
]
Session = Annotated[str, typer.Option(metavar="ID", help="All of this session's.")]


@command(review, "ask")
def ask(call: Invocation, session: Session = "") -> None:
    """Go through the held changes one by one. Without a terminal, list them.

    Example: fleet-memory review
    """
    show(call, ProposalKind.HELD, None, session, asks=True)


@command(review, "list")
def list_(call: Invocation, names: Names = None, session: Session = "") -> None:
    """Show the held changes and suggestions with their diffs.

    Example: fleet-memory review list
    """
    show(call, ProposalKind.HELD, names, session)


@command(review, "approve")
def approve(
    call: Invocation,
    names: Names = None,
    everything: Everything = False,
    everywhere: Everywhere = False,
    session: Session = "",
    suggestions: Suggestions = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Although the memory has changed since.")
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Also trust the sources that they were held for.")
    ] = False,
) -> None:
    """Let held changes or suggestions land.

    Example: fleet-memory review approve deploys
    """
    decide(
        call,
        ProposalKind.CORRECTION if suggestions else ProposalKind.HELD,
        True,
        names,
        everything,
        session,
        overwrite,
        trust,
        everywhere=everywhere,
    )


@command(review, "reject")
def reject(
    call: Invocation,
    names: Names = None,
    everything: Everything = False,
    everywhere: Everywhere = False,
    session: Session = "",
    suggestions: Suggestions = False,
) -> None:
    """Drop held changes or suggestions.

    Example: fleet-memory review reject --all
    """
    decide(
        call,
        ProposalKind.CORRECTION if suggestions else ProposalKind.HELD,
        False,
        names,
        everything,
        session,
        everywhere=everywhere,
    )
