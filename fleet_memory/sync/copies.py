"""Forgetting a text that has two ids, as when two devices imported a note and one forgot it."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.memory import Content, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import SyncBases
from fleet_memory.sync.local_state import LocalSyncState


def forgotten_copy(store: Store, content: Content, place: ScopeRef) -> LocalSyncState | None:
    """Return the memory with this text that was forgotten here before it was ever synced."""
    ids = store.tombstones.owners(content.text_hash, place)
    owners = [LocalSyncState(store, each) for each in ids]
    if not owners or any(owner.agreed for owner in owners):
        return None
    kept = (record.memory.content.text_hash for record in store.records.ranked([place]))
    return None if content.text_hash in kept else owners[0]


def forget_copies(
    store: Store, forgotten: Mapping[ScopeRef, Mapping[str, State]], coming: set[str]
) -> None:
    """Forget never-synced memories whose text, by hash, was forgotten on another device.

    Call this before storing the incoming tombstones.
    """
    for place, hashes in forgotten.items():
        with store.writing() as writer:
            for memory in (record.memory for record in store.records.ranked([place])):
                is_a_copy = memory.content.text_hash in hashes and memory.id not in coming
                is_a_copy = is_a_copy and not SyncBases(store.db).get(memory.id)
                # With a tombstone here already, it was deliberately saved again.
                if is_a_copy and not store.tombstones.owner_of_text(memory.content, [place]):
                    writer.apply(Change(Action.FORGET, OWNER, place, memory.content, memory.id))
                    if hashes[memory.content.text_hash] is State.PURGED:
                        writer.apply(Change(Action.PURGE, OWNER, place, memory.content, memory.id))
