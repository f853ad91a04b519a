"""The checks of a change against what is stored. Each raises the error that the caller sees."""

from fleet_memory.core import clock
from fleet_memory.core.errors import (
    REPEATS_PURGED,
    FleetMemoryError,
    Forgotten,
    Guarded,
    InvalidInput,
    NotAllowed,
    NotFound,
)
from fleet_memory.core.memory import CAPTURED, SUPERSEDES, Content, Memory, ScopeRef, StaleRevision
from fleet_memory.core.records import FORGOTTEN, Record, State
from fleet_memory.core.validity import validity_of
from fleet_memory.store.change import Action, Change
from fleet_memory.store.links import check_succession, require_as_wide
from fleet_memory.store.pending import PendingFiles
from fleet_memory.store.tables import Tables
from fleet_memory.store.traces import TurnMatcher, purged_traces

ERASING = (Action.PURGE, Action.EXPIRE)
_MOVING = (Action.MOVE, Action.SYNC)
_NOT_DELIBERATE = (Action.IMPORT, Action.HAND_EDIT, Action.MOVE, Action.BUILD)
BY_REQUEST = (Action.SAVE, Action.FORGET, Action.LIMIT, Action.REVERT, Action.PURGE)


class ChangeChecks:
    def __init__(self, store: Tables, pending: PendingFiles) -> None:
        self._store, self._pending = store, pending

    def access(self, change: Change, current: Record) -> None:
        memory = current.memory
        if not change.principal.may_see(memory):
            raise NotFound("That name is taken by a memory hidden from you. Choose another name.")
        is_asked_for = change.action in (*BY_REQUEST, Action.MOVE)
        will_wait = change.principal.hold and change.action in (Action.SAVE, Action.FORGET)
        is_an_agents = change.principal.is_an_agent and is_asked_for and not will_wait
        if is_an_agents and self._store.guards.has(memory.id):
            raise Guarded(memory.name)
        limits = validity_of(change.content.properties)
        is_limited = change.action is Action.SAVE and any(limits) and limits != memory.validity
        if is_limited and self._store.guards.has(memory.id):
            step = "`fleet-memory guard` with --off lifts it."
            raise InvalidInput(f"{memory.name!r} is a guard, which always holds. {step}")
        is_widened = memory.agents and not _within(change.content.agents, memory.agents)
        if change.principal.in_agents_shell and is_widened:
            raise NotAllowed(f"Only the user lets more agents see {memory.name!r}.")
        if current.state in FORGOTTEN:
            is_restorable = current.state is State.TRASHED and change.action is Action.RESTORE
            if not (is_restorable or change.action in (*ERASING, Action.SYNC)):
                remedy = f"`fleet-memory restore {memory.id}` brings it back"
                raise Forgotten(f"It was forgotten. {remedy} while it is in the trash.")
        elif current.state is not State.LIVE:
            if change.action not in (Action.HAND_EDIT, Action.FORGET, Action.RESTORE):
                raise self._store.withheld_error(current)
        elif change.file is None and change.action is not Action.FORGET:
            if self._store.is_fresh(current) or self._pending.holds(current.path):
                return
            raise FleetMemoryError(f"The file of {memory.name!r} has just changed. Try again.")

    def succession(self, change: Change, memory: Memory, current: Record | None) -> None:
        added = set(memory.links) - set(current.memory.links if current else ())
        targets = (self._store.records.get(id_) for kind, id_ in added if kind == SUPERSEDES)
        for old in filter(None, targets):
            self.access(change._replace(file=None, action=Action.FORGET), old)
            if refusal := change.principal.permissions.refusal("forget", old.memory.scope):
                raise NotAllowed(refusal)
            check_succession(memory, old.memory, current.memory if current else None)
        if current and current.memory.validity != memory.validity:
            kept = (self._store.records.get(id_) for how, id_ in memory.links if how == SUPERSEDES)
            for old in (each for each in kept if each and each.state is State.LIVE):
                require_as_wide(memory, old.memory)

    def revision(self, change: Change, current: Record) -> None:
        memory = current.memory
        if change.revision is not None:
            if change.revision != memory.revision:
                cause = f"{memory.name!r} is at revision {memory.revision}, not {change.revision}."
                raise StaleRevision(cause, memory)
        elif change.action is Action.SAVE:
            own = change.principal.session and memory.author[:2] == change.principal.author[:2]
            if not own:
                raise StaleRevision(f"{memory.name!r} already exists with other text.", memory)

    def name_and_tombstones(self, change: Change, content: Content, current: Record | None) -> None:
        scope_ref = scope_after(change, current)
        holder = self._store.records.named(content.name, scope_ref)
        if holder and holder.memory.id != change.memory_id:
            cause = f"The name {holder.memory.name!r} is taken in {holder.memory.where}."
            raise InvalidInput(f"{cause} Rename or forget one of the two.")
        is_new_text = _is_new_text(content, current) or change.action is Action.MOVE
        saved_again = change.past and change.past.saved_again
        if change.action in _NOT_DELIBERATE and is_new_text and not saved_again:
            origin = "" if current or change.past else change.origin
            if self._store.tombstones.cover(content, [scope_ref], origin):
                raise Forgotten("Its text was forgotten. Use `restore` or `save` to want it back.")
        principal = change.principal
        # A capture is what the user typed, and so their own wish.
        if change.action is Action.SAVE and principal.is_an_agent and principal.check != CAPTURED:
            self._refuse_purged(change, content, current)

    def _refuse_purged(self, change: Change, content: Content, current: Record | None) -> None:
        """Refuse purged text from a session that may still have it in its context."""
        session = change.principal.session
        since = (self._store.activity(session).began() if session else 0) or clock.now()
        if not (traces := purged_traces(self._store, since)):
            return
        matcher, scope_ref = TurnMatcher(traces.values()), scope_after(change, current)
        new = set(matcher.quoted_in(content.wording, since))
        new -= set(matcher.quoted_in(current.memory.content.wording if current else "", since))
        owners = self._store.tombstones.owners(content.text_hash, scope_ref)
        if new or (_is_new_text(content, current) and not traces.keys().isdisjoint(owners)):
            raise Forgotten(REPEATS_PURGED)


def _is_new_text(content: Content, current: Record | None) -> bool:
    return current is None or content.text_hash != current.memory.content.text_hash


def _within(agents: tuple[str, ...], limit: tuple[str, ...]) -> bool:
    return bool(agents) and set(agents) <= set(limit)


def scope_after(change: Change, current: Record | None) -> ScopeRef:
    """Return the memory's scope after the change. Only a move or a sync changes it."""
    may_move = change.action in _MOVING
    return current.memory.scope_ref if current and not may_move else change.scope_ref
