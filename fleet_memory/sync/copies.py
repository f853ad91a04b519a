"""Forgetting and purging a text that has two ids, as when two devices imported one note."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.memory import Content, Memory, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store import meta
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.proposing import proposed_id


def forgotten_copy(store: Store, content: Content, scope_ref: ScopeRef) -> LocalSyncState | None:
    """Return the memory with this text that was forgotten here before it was ever synced."""
    ids = store.tombstones.owners(content.text_hash, scope_ref)
    owners = [LocalSyncState(store, each) for each in ids]
    if not owners or any(owner.agreed for owner in owners):
        return None
    kept = (record.memory.content.text_hash for record in store.records.ranked([scope_ref]))
    return None if content.text_hash in kept else owners[0]


def forget_copies(
    store: Store, forgotten: Mapping[ScopeRef, Mapping[str, State]], coming: set[str]
) -> None:
    """Forget never-synced memories whose text, by hash, was forgotten on another device.

    Call this before storing the incoming tombstones.
    """
    for scope_ref, hashes in forgotten.items():
        with store.writing() as writer:
            for memory in (record.memory for record in store.records.ranked([scope_ref])):
                is_a_copy = memory.content.text_hash in hashes and memory.id not in coming
                is_a_copy = is_a_copy and not store.sync_bases.get(memory.id)
                # With a tombstone here already, it was deliberately saved again.
                if is_a_copy and not store.tombstones.owner_of_text(memory.content, [scope_ref]):
                    writer.apply(Change(Action.FORGET, OWNER, scope_ref, memory.content, memory.id))
                    if hashes[memory.content.text_hash] is State.PURGED:
                        writer.apply(
                            Change(Action.PURGE, OWNER, scope_ref, memory.content, memory.id)
                        )


def purge_copies(store: Store) -> None:
    """Erase what proposing or moving a memory left in the trash, once that memory is purged."""
    bases = store.sync_bases
    if (count := bases.count_purged()) == store.get(meta.PURGES_FOLLOWED):
        return
    with store.writing() as writer:
        originals = map(store.records.get, store.sync.originals_of_purged())
        for memory in (each.memory for each in originals if each):
            # This purge is sent, for the user's devices that are not in the team.
            if LocalSyncState(store, memory.id).state is not State.PURGED:
                writer.apply(
                    Change(Action.PURGE, OWNER, memory.scope_ref, memory.content, memory.id)
                )
        for memory in (each.memory for each in store.records.ranked(None, state=State.TRASHED)):
            here = LocalSyncState(store, memory.id)
            action = _erasure_of(store, memory) if here.agreed and not here.has_unsent else None
            if action and here.agreed:
                change = Change(action, OWNER, memory.scope_ref, memory.content, memory.id)
                writer.apply(change._replace(author=memory.author))
                bases.put(here.agreed._replace(head=store.records.head_of(memory.id)))
        store.put(meta.PURGES_FOLLOWED, count)


def _erasure_of(store: Store, trashed: Memory) -> Action | None:
    def is_purged(memory_id: str) -> bool:
        agreed = store.sync_bases.get(memory_id)
        return bool(agreed and agreed.state is State.PURGED)

    if any(map(is_purged, map(proposed_id, store.records.revision_numbers(trashed.id)))):
        return Action.PURGE  # which also erases the turns that it was saved in
    if trashed.scope_ref.team:
        survivor, text = store.records.survivor_of(trashed.id), trashed.content.text_hash
        is_moved = is_purged(survivor) and not LocalSyncState(store, survivor).is_outside(
            trashed.scope_ref.team
        )
        if is_moved or any(map(is_purged, store.tombstones.owners(text, trashed.scope_ref))):
            return Action.EXPIRE
    return None
