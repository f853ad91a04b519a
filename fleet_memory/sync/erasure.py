"""Erasing what must follow a memory out: its copies, and what has left a runner's reach.

A text has a copy under another id when two devices imported one note, or it was proposed or moved.
"""

from collections.abc import Collection, Mapping

from fleet_memory.core.memory import Content, Memory, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store import meta
from fleet_memory.store.change import Action
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import DROPPED
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.proposing import erase_here, proposed_id
from fleet_memory.sync.records import hidden_name, memory_path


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
                    writer.apply_as_owner(Action.FORGET, memory)
                    if hashes[memory.content.text_hash] is State.PURGED:
                        writer.apply_as_owner(Action.PURGE, memory)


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
                writer.apply_as_owner(Action.PURGE, memory)
        for memory in (each.memory for each in store.records.ranked(None, state=State.TRASHED)):
            here = LocalSyncState(store, memory.id)
            action = _erasure_of(store, memory) if here.agreed and not here.has_unsent else None
            if action and here.agreed:
                writer.apply_as_owner(action, memory, author=memory.author)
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
        team = trashed.scope_ref.team
        is_moved = is_purged(survivor) and not LocalSyncState(store, survivor).is_outside(team)
        if is_moved or any(map(is_purged, store.tombstones.owners(text, trashed.scope_ref))):
            return Action.EXPIRE
    return None


def departed_memories(store: Store, remote_id: str, out_of_reach: Collection[str]) -> set[str]:
    if not out_of_reach:
        return set()
    bases, hidden = store.sync_bases, set(out_of_reach)
    blobs = bases.blobs(remote_id)
    known = {*blobs, *bases.waiting(remote_id), *bases.memories_of(remote_id)}
    here = (id_ for id_ in known if blobs.get(id_) != DROPPED)
    return {id_ for id_ in here if hidden_name(memory_path(id_)) in hidden}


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
