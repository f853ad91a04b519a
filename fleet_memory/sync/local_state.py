"""One memory's state on this device, and the incoming changes that are on hold for it."""

from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.records import KEPT, Revision, State
from fleet_memory.store.change import Action
from fleet_memory.store.remotes import remote_of
from fleet_memory.store.store import Store
from fleet_memory.store.sync_tables import ArrivalRow
from fleet_memory.sync.records import SharedMemory


class LocalSyncState:
    def __init__(self, store: Store, memory_id: str) -> None:
        self._store, self.id = store, memory_id
        self.record = store.records.get(memory_id)
        self.agreed = store.sync_bases.get(memory_id)
        self.head = self.record.head if self.record else 0

    @property
    def is_known(self) -> bool:
        return bool(self.record or self.agreed or self._store.tombstones.knows(self.id))

    @property
    def is_kept(self) -> bool:
        return bool(self.record and self.record.state in KEPT)

    @property
    def scope_ref(self) -> ScopeRef:
        """The memory's scope, from its record, last sync or tombstone. Requires `is_known`."""
        if self.record:
            return self.record.memory.scope_ref
        if self.agreed:
            return self.agreed.scope_ref
        return self._store.tombstones.scope_ref_of(self.id)

    def is_outside(self, remote: str) -> bool:
        return self.is_known and remote_of(self.scope_ref) != remote

    @cached_property
    def tip(self) -> Revision | None:
        """The latest revision, ignoring one that only records its expiry from the trash."""
        number = self.record.memory.revision if self.record else 0
        latest = self._store.records.revision(self.id, number)
        if latest and latest.action == Action.EXPIRE:
            return self._store.records.revision(self.id, number - 1)
        return latest

    @property
    def state(self) -> State:
        """The state to send: live, trashed, or purged, which only a user's request causes."""
        if self.is_kept:
            return State.LIVE
        was_asked = self.tip and self.tip.action == Action.PURGE
        if was_asked or (self.agreed and self.agreed.state is State.PURGED):
            return State.PURGED
        return State.TRASHED

    @property
    def has_unsent(self) -> bool:
        return not self.agreed or bool(self.tip and self.tip.sequence > self.agreed.head)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return self._store.records.revision_numbers(self.id)

    def has_seen(self, revision_id: str) -> bool:
        return revision_id in self._numbers or revision_id in self.lineage

    @property
    def lineage(self) -> list[str]:
        return self.agreed.lineage if self.agreed else []

    def base(self, lineage: Collection[str]) -> Revision | None:
        """Return the merge base: the latest local revision in the remote's `lineage`."""
        number = max((self._numbers.get(each, 0) for each in lineage), default=0)
        return self._store.records.revision(self.id, number)

    def is_behind(self, lineage: Collection[str]) -> bool:
        """Return whether the remote's revision, with this `lineage`, has every local change."""
        if self.tip and self.tip.id in lineage:
            return True
        return not self.has_unsent and self.lineage[-1] in lineage


class PendingArrival(NamedTuple):
    """An incoming change. One side of a conflict is kept as such, and so is one to be reviewed."""

    remote: str
    blob: str
    shared: SharedMemory
    model_tried: bool = False


class PendingArrivals:
    def __init__(self, store: Store) -> None:
        self._tables = store.sync
        self.drop = self._tables.drop_arrival

    def all(self, memory_id: str = "") -> list[PendingArrival]:
        return [
            PendingArrival(remote, blob, SharedMemory.model_validate_json(record), bool(tried))
            for _, remote, blob, record, tried in self._tables.arrivals(memory_id)
        ]

    def get(self, memory_id: str) -> PendingArrival | None:
        return next(iter(self.all(memory_id)), None)

    def put(self, held: PendingArrival) -> None:
        record = held.shared.model_dump_json()
        self._tables.put_arrival(ArrivalRow(held.shared.id, held.remote, held.blob, record, False))
