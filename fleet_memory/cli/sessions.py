from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.app.session_account import account_lines
from fleet_memory.app.sessions import list_sessions, session_account
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.records import Session

app = typer.Typer(rich_markup_mode=None)
sessions = group(app, "sessions", "See what agents' sessions were given, read and saved.", "show")

_RECENT = 30


@command(sessions, "list")
def list_(call: Invocation) -> None:
    """List the latest sessions.

    Example: fleet-memory sessions
    """
    with call.runtime(create=False) as runtime:
        found = list_sessions(runtime, _RECENT)
    listing = {"sessions": list(map(Session.to_json, found))}
    call.result(listing, list(map(_line, found)) or ["No sessions yet."])


@command(sessions, "show")
def show(
    call: Invocation,
    session_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Or its start. Default: the latest.")
    ] = None,
) -> None:
    """Show what one session was given, read and saved, with the tokens.

    Example: fleet-memory sessions show
    """
    with call.runtime(create=False) as runtime:
        session, account = session_account(runtime, session_id or "")
    total = sum(part["tokens"] for part in account.values())
    result = session.to_json() | account | {"tokens": total}
    call.result(
        result,
        [
            _line(session),
            *(f"  {line}" for line in account_lines(account)),
            f"About {total:,} tokens.",
        ],
    )


def _line(session: Session) -> str:
    state = f"{clock.age(session.started)}{', ended' if session.ended else ''}"
    return f"{session.id}  {session.identity or session.agent}, {state}  {session.folder}"
