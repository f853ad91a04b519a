"""The sessions that a caller may know of: for a model, none of an excluded project."""

import functools

from fleet_memory.app.sessions import Account, account_of, list_sessions, session_account
from fleet_memory.core.errors import NotFound
from fleet_memory.core.records import Session
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime

_ALL = -1


def visible_sessions(runtime: Runtime, most: int, prefix: str = "") -> list[Session]:
    view = View(runtime.store, runtime.principal())
    if not (view.principal.is_an_agent and runtime.store.projects.has_exclusions()):
        return list_sessions(runtime, most, prefix)
    is_open = functools.cache(lambda folder: view.may_hear_of(folder=folder))
    return [each for each in list_sessions(runtime, _ALL, prefix) if is_open(each.folder)][:most]


def visible_account(runtime: Runtime, prefix: str) -> tuple[Session, Account]:
    """Return a session, by default the latest that the caller may know of, with its account."""
    visible = visible_sessions(runtime, 1, prefix)
    if visible == list_sessions(runtime, 1, prefix):
        return session_account(runtime, prefix)
    if not visible:
        raise NotFound("There is no such session. `fleet-memory sessions` lists them.")
    return visible[0], account_of(runtime.store, visible[0])
