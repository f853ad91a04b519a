from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.errors import NotFound
from fleet_memory.core.text import counted, storable
from fleet_memory.store.activity import Activity, ActivityKind
from fleet_memory.store.sessions import Session
from fleet_memory.store.store import Store

app = typer.Typer(rich_markup_mode=None)
sessions = group(app, "sessions", "See what agents' sessions were given, read and saved.", "show")

_RECENT = 30
_HEADINGS = {
    ActivityKind.INDEX: "Given in the index",
    ActivityKind.PACK: "Given in packs",
    ActivityKind.SEARCH: "Found by searching",
    ActivityKind.READ: "Read",
    ActivityKind.SAVE: "Saved",
    ActivityKind.UNCHANGED: "Saved again, unchanged",
    ActivityKind.FORGET: "Forgot",
    ActivityKind.FEEDBACK: "Gave feedback on",
    ActivityKind.HELD: "Held for approval",
}
_NAMES_SHOWN = 12


@command(sessions, "list")
def list_(call: Invocation) -> None:
    """List the latest sessions.

    Example: fleet-memory sessions
    """
    with call.runtime(create=False) as runtime:
        runtime.store.sessions.end_vanished()
        found = runtime.store.sessions.listed(_RECENT)
    listing = {"sessions": list(map(_as_json, found))}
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
        store = runtime.store
        store.sessions.end_vanished()
        session = _pick(store, session_id and storable(session_id))
        account = _account(store, session)
    total = sum(part["tokens"] for part in account.values())
    result = _as_json(session) | account | {"tokens": total}
    call.result(result, [_line(session), *_account_lines(account), f"About {total:,} tokens."])


def _pick(store: Store, session_id: str | None) -> Session:
    if found := store.sessions.listed(1, session_id or ""):
        return found[0]
    # An outside caller is known by its tool calls alone.
    if session_id and (events := Activity(store.db, session_id).events()):
        return Session(session_id, "unknown", started=events[0].at)
    raise NotFound("There is no such session. `fleet-memory sessions` lists them.")


def _account(store: Store, session: Session) -> dict[str, dict[str, Any]]:
    own_ids = dict.fromkeys(filter(None, (session.launch, session.id, f"{session.id}/subagents")))
    events = [event for each in own_ids for event in Activity(store.db, each).events()]
    account = {}
    for kind in _HEADINGS:
        own = [event for event in events if event.kind is kind]
        ids = dict.fromkeys(memory_id for event in own for memory_id in event.memory_ids)
        records = filter(None, map(store.records.get, ids))
        names = [record.memory.name or "(purged)" for record in records]
        account[str(kind)] = {"memories": names, "tokens": sum(event.tokens for event in own)}
    return account


def _account_lines(account: dict[str, dict[str, Any]]) -> Iterator[str]:
    for kind, heading in _HEADINGS.items():
        names, tokens = account[kind]["memories"], account[kind]["tokens"]
        more = f" and {len(names) - _NAMES_SHOWN} more" if names[_NAMES_SHOWN:] else ""
        if tokens:
            shown = ", ".join(names[:_NAMES_SHOWN])
            yield f"  {heading} ({counted(tokens, 'token')}): {shown}{more}"


def _as_json(session: Session) -> dict[str, Any]:
    ended = session.ended and clock.iso(session.ended)
    fields = {key: value for key, value in session._asdict().items() if key != "process_start"}
    return fields | {"started": clock.iso(session.started), "ended": ended}


def _line(session: Session) -> str:
    state = f"{clock.age(session.started)}{', ended' if session.ended else ''}"
    return f"{session.id}  {session.identity or session.agent}, {state}  {session.folder}"
