"""The agents' sessions, and what each was given, read and saved."""

from __future__ import annotations

from fleet_memory.app.session_account import Account, account_of, events_of_session
from fleet_memory.core.errors import NotFound
from fleet_memory.core.records import Session
from fleet_memory.core.text import storable
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import ActivityEvent


def list_sessions(runtime: Runtime, most: int, prefix: str = "") -> list[Session]:
    runtime.store.sessions.end_dead_sessions()
    return runtime.store.sessions.listed(most, storable(prefix))


def end_session(runtime: Runtime, session_id: str) -> None:
    if not runtime.store.sessions.end(session_id):
        raise NotFound(f"No session has the id {session_id!r}.")


def session_account(runtime: Runtime, prefix: str) -> tuple[Session, Account]:
    """Return a session, by default the latest, with the memories and tokens of each activity."""
    session = _find(runtime, prefix)
    return session, account_of(runtime.store, session)


def session_events(runtime: Runtime, prefix: str) -> tuple[Session, list[ActivityEvent]]:
    session = _find(runtime, prefix)
    return session, events_of_session(runtime.store, session)


def _find(runtime: Runtime, prefix: str) -> Session:
    store, session = runtime.store, next(iter(list_sessions(runtime, 1, prefix)), None)
    # An outside caller is known by its tool calls alone.
    if session is None and prefix and (calls := store.activity(storable(prefix)).events()):
        session = Session(prefix, "unknown", started=calls[0].at)
    if session is None:
        raise NotFound("There is no such session. `fleet-memory sessions` lists them.")
    return session
