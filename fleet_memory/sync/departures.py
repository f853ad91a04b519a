"""Dropping the memories that have moved to where a runner does not reach."""

from __future__ import annotations

from collections.abc import Collection

from fleet_memory.core.records import State
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import DROPPED
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.proposing import erase_here
from fleet_memory.sync.records import hidden_name, memory_path


def departed_memories(store: Store, remote_id: str, out_of_reach: Collection[str]) -> set[str]:
    if not out_of_reach:
        return set()
    bases, hidden = store.sync_bases, set(out_of_reach)
    blobs = bases.blobs(remote_id)
    return {
        id_
        for id_ in {*blobs, *bases.waiting(remote_id), *bases.memories_of(remote_id)}
        if blobs.get(id_) != DROPPED and hidden_name(memory_path(id_)) in hidden
    }


def drop_departed(store: Store, memory_ids: Collection[str]) -> set[str]:
    """Erase them here alone. Return those that stay until their change has gone to the owner."""
    lingering: set[str] = set()
    if not memory_ids:
        return lingering
    with store.writing() as writer:
        for here in (LocalSyncState(store, id_) for id_ in memory_ids):
            if here.agreed and here.agreed.state is State.LIVE and here.has_unsent:
                lingering.add(here.id)
            elif here.record:
                erase_here(store, writer, here.id)
            else:
                store.sync_bases.disown(here.id, here.scope_ref, here.head)
    return lingering
