"""Undoing what last happened to a memory: marks, a merge, or a change of text."""

from __future__ import annotations

from fleet_memory.core.errors import NotFound
from fleet_memory.core.memory import Content, Memory, Scope
from fleet_memory.core.records import State
from fleet_memory.policy import lookup
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store


def revert(
    store: Store, principal: Principal, name: str, number: int | None, scope: Scope | None
) -> tuple[Memory, str]:
    """Revert a memory to revision `number`, and return the memory and the outcome.

    Without a number, undo the last thing that happened to it. Memories merged into it since that
    revision are restored.
    """
    with store.writing() as writer:
        memory, marks = _resolve_merged(store, principal, name, scope), store.marks
        fresh = (mark for mark in marks.of(memory.id) if mark.revision == memory.revision)
        merged = store.records.merged_into(memory.id)
        merges = {revision for revision, _ in merged}
        if number is None and memory.revision not in merges and not all(m.dismissed for m in fresh):
            marks.dismiss(memory.id)
            return memory._replace(suspect=()), "cleared"
        number, content = _earlier(store, memory, number, merges)
        absorbed = (store.records.get(id_) for revision, id_ in merged if revision > number)
        for other in (record.memory for record in absorbed if record):
            writer.apply(
                Change(Action.RESTORE, principal, other.scope_ref, other.content, other.id)
            )
        after = writer.apply(Change(Action.REVERT, principal, memory.scope_ref, content, memory.id))
    changed = after.revision != memory.revision or any(revision > number for revision in merges)
    return after, "updated" if changed else "unchanged"


def _resolve_merged(store: Store, principal: Principal, name: str, scope: Scope | None) -> Memory:
    """Return the named memory or, if it was merged into another, that other one."""
    if not lookup.candidates(store, principal, name, scope):
        for record in lookup.candidates(store, principal, name, scope, [State.TRASHED]):
            name = store.records.survivor_of(record.memory.id) or name
    return lookup.to_change(store, principal, name, scope).memory


def _earlier(
    store: Store, memory: Memory, number: int | None, merges: set[int]
) -> tuple[int, Content]:
    for revision in reversed(store.records.history(memory.id)):
        content = revision.content._replace(pinned=memory.pinned, agents=memory.agents)
        differs = content != memory.content or revision.number + 1 in merges
        if revision.number == number or (number is None and differs):
            return revision.number, content
    wanted = "earlier text" if number is None else f"revision {number}"
    raise NotFound(f"{memory.name!r} has no {wanted}. `fleet-memory log` lists them.")
