"""What has happened, for programs that follow along."""

from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.memory import Author, ScopeRef
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.projects import default_name

_AT_ONCE = 1_000


class Event(NamedTuple):
    """Something that happened, in any process."""

    cursor: int
    """Pass it as `after` to get the events that follow."""
    kind: str
    """`memory`, `held`, `tidy`, `session` or `switch`."""
    action: str
    """A memory's, such as `save`; `waiting`, `approved`, `rejected` or `void` for a held change or
    a suggestion; `started` or `ended` for a session; and for the switch the agent's new phase."""
    subject: str
    """The id of the memory, held change, suggestion, launch or session, or the agent's name."""
    scope: str | None
    project: str | None
    session: str | None
    """The `Launch.session` that caused it, or else the agent's own id for its session."""
    at: float


class ChangeEvent(NamedTuple):
    """One change to a memory."""

    cursor: int
    """Pass it as `after` to get the changes that follow."""
    memory_id: str
    name: str
    action: str
    revision: int
    at: float
    author: Author
    scope: str | None = None
    project: str | None = None
    session: str | None = None
    """As in `Event`."""


def events_since(runtime: Runtime, after: int) -> list[Event]:
    """Return the next events that the caller may know of. It is empty only at the end."""
    view, found = View(runtime.store, runtime.principal()), list[Event]()
    while not found and (rows := runtime.store.events.after(after, _AT_ONCE)):
        for cursor, kind, action, subject, scope_ref, session, at in rows:
            if context := _context(view, scope_ref, session):
                found.append(Event(cursor, kind, action, subject, *context, at))
        after = rows[-1][0]
    return found


def changes_since(runtime: Runtime, after: int) -> list[ChangeEvent]:
    view, records = View(runtime.store, runtime.principal()), runtime.store.records
    found: list[ChangeEvent] = []
    while not found and (revisions := records.revisions_since(after, _AT_ONCE)):
        for r in revisions:
            memory = record.memory if (record := records.get(r.memory_id)) else None
            context = _context(view, memory.scope_ref.key if memory else "", r.author.session)
            if context and (memory is None or view.principal.may_see(memory)):
                about = (r.sequence, r.memory_id, r.content.name, r.action, r.number, r.at)
                found.append(ChangeEvent(*about, r.author, *context))
        after = revisions[-1].sequence
    return found


def _context(
    view: View, scope_ref: str, session_id: str
) -> tuple[str | None, str | None, str | None] | None:
    """Return the scope, the project's name and the launch; None if they are closed to the view.

    A session's project is its folder's.
    """
    store, (scope, _, owner) = view.store, scope_ref.partition(":")
    session = next(iter(store.sessions.listed(1, session_id)), None) if session_id else None
    folder, name = session.folder if session and not scope_ref else "", None
    if not view.may_hear_of(ScopeRef.from_key(scope_ref) if scope_ref else None, folder):
        return None
    if folder:
        checkout = find_checkout(Path(folder))
        owner, name = "".join(store.projects.own(checkout)[:1]), default_name(checkout)
    project = store.projects.get(owner)
    launch = (session and session.launch) or session_id
    return scope or None, project.name if project else name, launch or None
