"""The agents' sessions, and what each was given, read and saved."""

from __future__ import annotations

from typing import Any

from fleet_memory.core.errors import NotFound
from fleet_memory.core.records import Session
from fleet_memory.core.text import storable
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import Activity, subagents_of

_ACCOUNTED = "index pack tool guard search read save unchanged forget feedback held"


def list_sessions(runtime: Runtime, most: int, prefix: str = "") -> list[Session]:
    runtime.store.sessions.end_dead_sessions()
    return runtime.store.sessions.listed(most, storable(prefix))


def end_session(runtime: Runtime, session_id: str) -> None:
    if not runtime.store.sessions.end(session_id):
        raise NotFound(f"No session has the id {session_id!r}.")


def session_account(runtime: Runtime, prefix: str) -> tuple[Session, dict[str, dict[str, Any]]]:
    """Return a session, by default the latest, with the memories and tokens of each activity."""
    store, session = runtime.store, next(iter(list_sessions(runtime, 1, prefix)), None)
    # An outside caller is known by its tool calls alone.
    if session is None and prefix and (calls := Activity(store.db, storable(prefix)).events()):
        session = Session(prefix, "unknown", started=calls[0].at)
    if session is None:
        raise NotFound("There is no such session. `fleet-memory sessions` lists them.")
    own_ids = dict.fromkeys(
        filter(None, (session.launch, session.id, *subagents_of(store.db, session.id)))
    )
    events = [event for each in own_ids for event in Activity(store.db, each).events()]
    account = {}
    for kind in _ACCOUNTED.split():
        own = [event for event in events if event.kind == kind]
        ids = dict.fromkeys(memory_id for event in own for memory_id in event.memory_ids)
        records = filter(None, map(store.records.get, ids))
        names = [record.memory.name or "(purged)" for record in records]
        account[str(kind)] = {"memories": names, "tokens": sum(event.tokens for event in own)}
    return session, account
