"""A device that may only propose: its changes go as holds, and are undone here meanwhile."""

from __future__ import annotations

from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.memory import Author
from fleet_memory.core.records import State
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import UNSENT, SyncBase, SyncBases
from fleet_memory.store.writer import Writer
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.projects import SharedProjects
from fleet_memory.sync.records import HeldChange, MemoryText, SharedHold

_REASON = "its author may only propose changes"


def as_hold(
    store: Store, here: LocalSyncState, author: Author, text: MemoryText | None
) -> SharedHold | None:
    """Return a memory's unsent change as a hold, or None if there is nothing to propose."""
    agreed = here.agreed if here.agreed and here.agreed.state is State.LIVE else None
    if not (here.tip and here.has_unsent and (text or agreed)):
        return None
    # Both ids follow from the revision, so a push that is repeated proposes nothing twice.
    hold_id, new_memory = (digest(f"{use} {here.tip.id}")[:16] for use in ("hold", "memory"))
    change = HeldChange(
        memory_id=here.id if agreed else new_memory,
        place=SharedProjects(store).shared_place(here.place),
        base=agreed.lineage[-1] if agreed else None,
        text=text,
    )
    return SharedHold(id=hold_id, author=author, reason=_REASON, changes=[change])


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
                Change(Action.SYNC, OWNER, here.place, base.content, here.id, author=base.author)
            )
        elif here.is_kept:
            writer.apply(Change(Action.ABSORB, OWNER, here.place, record.memory.content, here.id))
    head = LocalSyncState(store, here.id).head
    agreed = agreed or SyncBase(here.id, here.place, State.TRASHED, head, "", [new_id()])
    SyncBases(store.db).put(agreed._replace(head=head, blob=agreed.blob or UNSENT))
