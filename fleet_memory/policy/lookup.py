"""Finding the memory that a name or an id means to a caller."""

from collections.abc import Sequence

from fleet_memory.core.errors import Ambiguous, NotFound
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.records import KEPT, Record, State
from fleet_memory.core.text import shorten, storable
from fleet_memory.policy.view import View
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_SUGGESTED = 3
States = Sequence[State]


def candidates(
    store: Store, principal: Principal, name: str, scope: Scope | None, states: States = KEPT
) -> list[Record]:
    """Every memory that the name could mean, nearest scope first. An id means one."""
    name = storable(name)
    view, by_id = View(store, principal), store.records.get(name)
    scope_refs = view.scope_refs(scope)
    # The owner can reach any project by id; an agent stays within its own.
    is_in_reach = by_id and (
        view.may_read(by_id.memory.scope_ref)
        if principal.is_owner
        else by_id.memory.scope_ref in scope_refs
    )
    if by_id and by_id.state in states and is_in_reach:
        found: list[Record | None] = [by_id]
    else:
        found = [store.records.named(name, scope_ref, states) for scope_ref in scope_refs]
    return [record for record in found if record and principal.may_see(record.memory)]


def to_read(store: Store, principal: Principal, name: str, scope: Scope | None = None) -> Record:
    found = candidates(store, principal, name, scope)
    found = found or formerly_named(store, principal, name, scope)
    record = (found or _existing(store, principal, name, scope, KEPT))[0]
    if record.state is not State.LIVE:
        raise store.withheld_error(record)
    return record


def formerly_named(
    store: Store, principal: Principal, name: str, scope: Scope | None = None
) -> list[Record]:
    """Return the visible memories that once had this name, so old mentions still resolve."""
    found = store.records.formerly_named(storable(name), View(store, principal).scope_refs(scope))
    return [record for record in found if principal.may_see(record.memory)]


def to_change(
    store: Store, principal: Principal, name: str, scope: Scope | None = None, states: States = KEPT
) -> Record:
    return only(_existing(store, principal, name, scope, states))


def only(records: Sequence[Record]) -> Record:
    refuse_ambiguous([record.memory for record in records])
    return records[0]


def refuse_ambiguous(memories: Sequence[Memory]) -> None:
    if len(memories) > 1:
        options = " and ".join(f"{each.where} (id {each.id})" for each in memories)
        raise Ambiguous(f"{memories[0].name!r} exists in {options}. Give the scope or the id.")


def refresh(store: Store, principal: Principal, name: str, scope: Scope | None) -> None:
    """Adopt a hand edit of whatever this name means, before it is read or replaced."""
    found = candidates(store, principal, name, scope)
    if not all(record.state is State.LIVE and store.is_fresh(record) for record in found):
        from fleet_memory.store.reconcile import reconcile

        reconcile(store)


def _existing(
    store: Store, principal: Principal, name: str, scope: Scope | None, states: States
) -> list[Record]:
    if found := candidates(store, principal, name, scope, states):
        return found
    state = State.LIVE if State.LIVE in states else State.TRASHED
    scope_refs = View(store, principal).scope_refs(scope)
    near = store.records.matching(f"*{name}*", scope_refs, _SUGGESTED, state)
    raise not_found(name, [each.memory for each in near if principal.may_see(each.memory)], state)


def not_found(name: str, near: Sequence[Memory], state: State = State.LIVE) -> NotFound:
    """Return the error for a name that means nothing, which suggests those that are `near`."""
    where, look = "here", "Search or list to find it."
    if state is not State.LIVE:
        where, look = "in the trash", "`list --trash` shows it all."
    names = " or ".join(repr(each.name) for each in near[:_SUGGESTED])
    step = f"Did you mean {names}?" if names else look
    return NotFound(f"No memory {where} is named {shorten(name, 140)!r}. {step}")
