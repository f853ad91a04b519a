"""A device that may only propose: its changes go as holds, and are undone here meanwhile."""

from __future__ import annotations

from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.sent_holds import Outcome, SentHold
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import DROPPED, UNSENT, SyncBase
from fleet_memory.store.writer import Writer
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.names import free_name


def as_hold(here: LocalSyncState) -> SentHold | None:
    """Return a memory's unsent change as a hold, or None if there is nothing to propose."""
    agreed = here.agreed if here.agreed and here.agreed.state is State.LIVE else None
    if not (here.tip and here.has_unsent and (here.is_kept or agreed)):
        return None
    # Both ids follow from the revision, so a push that is repeated proposes nothing twice.
    hold_id = digest(f"hold {here.tip.id}")[:16]
    target, base = (here.id, agreed.lineage[-1]) if agreed else (proposed_id(here.tip.id), None)
    return SentHold(hold_id, here.id, here.tip.number, here.scope_ref, target, base)


def proposed_id(revision_id: str) -> str:
    """Return the id that a new memory gets once this revision of it is approved."""
    return digest(f"memory {revision_id}")[:16]


def take_back(store: Store, writer: Writer, seen: LocalSyncState) -> None:
    """Return a memory to what the remote has, unless it changed again. History keeps it all."""
    here = LocalSyncState(store, seen.id)
    agreed, record = here.agreed, here.record
    if here.head != seen.head:
        return
    if record and here.has_unsent and here.state is not State.PURGED:
        base = here.base(here.lineage) if agreed and agreed.state is State.LIVE else None
        if base and base.content.name:
            writer.apply(
                Change(
                    Action.SYNC, OWNER, here.scope_ref, base.content, here.id, author=base.author
                )
            )
        elif here.is_kept:
            writer.apply(
                Change(Action.ABSORB, OWNER, here.scope_ref, record.memory.content, here.id)
            )
    head = store.records.head_of(here.id)
    agreed = agreed or SyncBase(here.id, here.scope_ref, State.TRASHED, head, "", [new_id()])
    store.sync_bases.put(agreed._replace(head=head, blob=agreed.blob or UNSENT))


def propose_promotion(store: Store, memory: Memory, scope_ref: ScopeRef) -> None:
    """Offer a memory to a team's admins, within a transaction. It stays where it is meanwhile."""
    holds, about = store.sent_holds, (memory.id, memory.revision, scope_ref)
    if not any(each.is_open and each[1:4] == about for each in holds.all(scope_ref.team)):
        holds.put(SentHold(new_id(), *about, new_id(), None), Outcome.UNSENT)


def undo_promotions(store: Store, writer: Writer, team: str) -> list[tuple[Memory, ScopeRef]]:
    """Move back what was promoted to a team that never got it. Return each, with where it was."""
    undone = []
    for old_id, moved_id in store.sync.unsent_promotions(team):
        old, record = store.records.get(old_id), store.records.get(moved_id)
        if not (old and record):
            continue
        moved, scope_ref = record.memory, old.memory.scope_ref
        is_taken = store.records.named(moved.name, scope_ref)
        name = free_name(store, moved.name, scope_ref) if is_taken else moved.name
        change = Change(Action.SYNC, OWNER, scope_ref, moved.content._replace(name=name), old_id)
        undone.append((writer.apply(change._replace(author=moved.author)), moved.scope_ref))
        writer.hand_over(moved_id, old_id)
        erase_here(store, writer, moved_id)
    return undone


def erase_here(store: Store, writer: Writer, memory_id: str) -> None:
    """Erase a memory here without forgetting it, which would spread to its remote."""
    here = LocalSyncState(store, memory_id)
    if here.record is None or (here.agreed and here.agreed.blob == DROPPED and not here.has_unsent):
        return
    memory = here.record.memory
    # Only forgetting gets past a file that is missing or was just edited.
    actions = [Action.FORGET] * here.is_kept
    for action in actions + [Action.EXPIRE] * (here.record.state is not State.PURGED):
        change = Change(action, OWNER, memory.scope_ref, memory.content, memory_id)
        writer.apply(change._replace(author=memory.author))
    store.tombstones.lift(memory_id)
    store.sync_bases.disown(memory_id, memory.scope_ref, store.records.head_of(memory_id))
