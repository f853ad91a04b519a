"""One text under two ids, as when two devices imported one note, and one of them forgot it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from fleet_memory.core.memory import Content, Memory, ScopeRef
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import Principal
from fleet_memory.store.records import State
from fleet_memory.store.store import Store
from fleet_memory.sync.local_state import LocalSyncState

_LIVE = "SELECT id FROM memories WHERE state = 'live' AND place = ?"
_NEVER_SENT = f"{_LIVE} AND id NOT IN (SELECT memory_id FROM synced)"


def forgotten_copy(store: Store, content: Content, place: ScopeRef) -> LocalSyncState | None:
    """The memory with this text that was forgotten here before any other device heard of it."""
    query = "SELECT memory_id FROM tombstones WHERE hash = ? AND place = ?"
    ids = store.db.column(query, (content.text_hash, place.key))
    owners = [LocalSyncState(store, each) for each in ids]
    if not owners or any(owner.agreed for owner in owners):
        return None
    kept = (memory.content.text_hash for memory in _memories(store, _LIVE, place))
    return None if content.text_hash in kept else owners[0]


def forget_copies(
    store: Store, forgotten: Mapping[ScopeRef, Mapping[str, State]], coming: set[str]
) -> None:
    """Of the texts, by hash, that the others have forgotten. Call before keeping the tombstones."""
    for place, hashes in forgotten.items():
        with store.writing() as writer:
            for memory in list(_memories(store, _NEVER_SENT, place)):
                is_a_copy = memory.content.text_hash in hashes and memory.id not in coming
                # With a tombstone here already, it was deliberately saved again.
                if is_a_copy and not store.tombstones.owner_of_text(memory.content, [place]):
                    writer.apply(
                        Change(Action.FORGET, Principal(), place, memory.content, memory.id)
                    )
                    if hashes[memory.content.text_hash] is State.PURGED:
                        writer.apply(
                            Change(Action.PURGE, Principal(), place, memory.content, memory.id)
                        )


def _memories(store: Store, query: str, place: ScopeRef) -> Iterator[Memory]:
    records = map(store.records.get, store.db.column(query, (place.key,)))
    return (record.memory for record in records if record)
