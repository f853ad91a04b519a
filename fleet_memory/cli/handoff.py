"""The `handoff` command."""

from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.app.handoff import handoff as brief_for
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core.text import tokens_in

app = typer.Typer(rich_markup_mode=None)


@command(app, "handoff")
def handoff(
    call: Invocation,
    conversation: Annotated[
        str,
        typer.Argument(
            metavar="[CONVERSATION]", help="An id, or its start. Default: the last one here."
        ),
    ] = "last",
    tokens: Annotated[
        int | None, typer.Option(min=200, max=20_000, help="The most that it may take.")
    ] = None,
    condense: Annotated[
        bool, typer.Option("--condense", help="Have the text model shorten a longer one.")
    ] = False,
) -> None:
    """Print a brief with which any agent can carry on a conversation's work.

    Example: fleet-memory handoff
    """
    with call.runtime(create=False, scan=False) as runtime:
        text, about, _ = brief_for(runtime, conversation, tokens, condense)
    call.result(
        {"brief": text, "conversation": about.id, "agent": about.agent, "tokens": tokens_in(text)},
        [text],
    )
