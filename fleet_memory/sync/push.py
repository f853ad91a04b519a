"""Turning what changed here into the remote's files."""

from __future__ import annotations

from dataclasses import dataclass, field

from fleet_memory.adapters.remote import Changes, Pushed
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import USER_SCOPE, Author, Scope, ScopeRef
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import State
from fleet_memory.store.proposals import Proposals
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import UNSENT, SyncBase, SyncBases
from fleet_memory.sync import records as shared_format
from fleet_memory.sync.holds import Holds
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.projects import SharedProjects
from fleet_memory.sync.proposing import as_hold, take_back
from fleet_memory.sync.records import MemoryText, SharedHold, SharedMemory, SharedProject


@dataclass
class Delivery:
    """The files to push, and by path what to record for each one that lands."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    memories: dict[str, SyncBase] = field(default_factory=dict)
    projects: dict[str, SharedProject] = field(default_factory=dict)
    proposed: dict[str, LocalSyncState] = field(default_factory=dict)
    handed_over: dict[str, str] = field(default_factory=dict)
    """The ids of this device's held changes that go to another one."""
    decided: dict[str, str] = field(default_factory=dict)
    """The ids of received holds that are to be deleted."""
    unchanged: list[SyncBase] = field(default_factory=list)
    unsendable: list[LocalSyncState] = field(default_factory=list)
    has_a_purge: bool = False

    def add(self, path: str, file: SharedMemory | SharedProject | SharedHold) -> str:
        self.files[path] = shared_format.encoded(file)
        return path


class Push:
    def __init__(self, store: Store, remote: str) -> None:
        self._store = store
        self._remote = remote
        self._team = store.teams.get(remote)
        self._bases = SyncBases(store.db)
        self._holds = Holds(store, remote)
        self._projects = SharedProjects(store)

    def prepare(self, changes: Changes, held_before: float | None) -> Delivery:
        """Collect what is to be sent, with the changes that were held here before a time."""
        delivery, places, rights = Delivery(), list[ScopeRef](), changes.rights
        if rights is Rights.READ:
            return delivery
        with self._store.db.snapshot():
            for memory_id in self._bases.waiting(self._remote):
                here = LocalSyncState(self._store, memory_id)
                is_beyond_the_key = changes.is_for_one_project and here.place == USER_SCOPE
                if (
                    held_before is not None and here.place.scope is Scope.THREAD
                ):  # it ends with the machine
                    lineage = here.lineage or [new_id()]
                    delivery.unchanged.append(
                        SyncBase(here.id, here.place, here.state, here.head, UNSENT, lineage)
                    )
                elif rights is Rights.WRITE and not is_beyond_the_key:
                    places.append(self._add(delivery, here))
                else:
                    places.append(self._propose(delivery, here))
            for hold_id in self._holds.decided() if rights is Rights.WRITE else ():
                delivery.files[path := shared_format.hold_path(hold_id)] = None
                delivery.decided[path] = hold_id
            for proposal, hold in () if held_before is None else self._holds.held_here(held_before):
                delivery.handed_over[delivery.add(shared_format.hold_path(hold.id), hold)] = (
                    proposal.id
                )
                places += (change.place for change in proposal.changes)
            coming = {place.owner for place in places if place.scope is Scope.PROJECT}
            for project in self._projects.waiting(coming) if self._remote == PERSONAL else ():
                delivery.projects[delivery.add(shared_format.project_path(project.id), project)] = (
                    project
                )
        return delivery

    def landed(self, delivery: Delivery, pushed: Pushed) -> bool:
        """Record what the remote took. Return whether a purge was not taken as one."""
        versions = pushed.versions
        with self._store.db.transaction(durable=False):
            for agreed in delivery.unchanged:
                self._bases.put(agreed)
            for path, version in versions.items():
                if path in delivery.projects:
                    self._projects.take(delivery.projects[path], version)
                elif path in delivery.memories:
                    self._bases.put(delivery.memories[path]._replace(blob=version))
                elif path in delivery.handed_over:
                    Proposals(self._store.db).drop(delivery.handed_over[path])
                elif path in delivery.decided:
                    self._holds.forget(delivery.decided[path])
        proposed = [here for path, here in delivery.proposed.items() if path in versions]
        sent = (
            base
            for path, base in delivery.memories.items()
            if path in versions and path in pushed.refusals
        )
        unpurged = [*(LocalSyncState(self._store, base.memory_id) for base in sent), *proposed]
        unpurged = [here for here in unpurged if here.state is State.PURGED]
        if proposed or unpurged or delivery.unsendable:
            with self._store.writing() as writer:
                for here in (*proposed, *delivery.unsendable):
                    take_back(self._store, writer, here)
                for here in unpurged:  # so that it can come back, as the others have it
                    self._store.tombstones.lift(here.id)
                    self._bases.disown(here.id, here.place, here.head)
        return bool(unpurged)

    def _propose(self, delivery: Delivery, here: LocalSyncState) -> ScopeRef:
        if hold := as_hold(self._store, here, self._author(here), self._text(here)):
            delivery.proposed[delivery.add(shared_format.hold_path(hold.id), hold)] = here
        else:
            delivery.unsendable.append(here)
        return here.place

    def _add(self, delivery: Delivery, here: LocalSyncState) -> ScopeRef:
        agreed, place = here.agreed, here.place
        if agreed and agreed.blob and not here.has_unsent:  # its trash has expired, and no more
            delivery.unchanged.append(agreed._replace(head=here.head))
            return place
        lineage = agreed.lineage if agreed else []
        if here.has_unsent or not lineage:
            lineage = [*lineage, here.tip.id if here.tip else new_id()]
        shared = SharedMemory.model_construct(
            id=here.id,
            place=self._projects.shared_place(place),
            state=here.state,
            lineage=lineage,
            author=self._author(here),
            text=self._text(here),
            hashes=shared_format.syncable(self._store.tombstones.of(here.id), bool(self._team)),
            was_restored=here.is_kept and self._store.records.was_ever_forgotten(here.id),
            merged_into=self._survivor(here),
        )
        path = delivery.add(shared_format.memory_path(here.id), shared)
        delivery.memories[path] = SyncBase(here.id, place, here.state, here.head, "", lineage)
        delivery.has_a_purge |= here.state is State.PURGED
        return place

    def _author(self, here: LocalSyncState) -> Author:
        author = here.tip.author if here.tip else Author()
        if self._team is None:
            return author
        return Author(author.agent, check=author.check, member=author.member or self._team.member)

    def _text(self, here: LocalSyncState) -> MemoryText | None:
        if not (here.state is State.LIVE and here.record and here.tip):
            return None
        memory, content = here.record.memory, here.tip.content
        shared = {
            "links": [link for link in content.links if self._may_name(link.target)],
            "created": max(memory.created, 0),
            "updated": max(memory.updated, 0),
            "origin": "" if self._team else memory.origin,
            "properties": content.properties
            if self._store.records.ever_had_properties(here.id)
            else None,
        }
        return MemoryText.model_validate(content._asdict() | shared)

    def _survivor(self, here: LocalSyncState) -> str | None:
        survivor = self._store.records.survivor_of(here.id)
        return survivor if survivor and self._may_name(survivor) else None

    def _may_name(self, memory_id: str) -> bool:
        return self._team is None or not LocalSyncState(self._store, memory_id).is_outside(
            self._remote
        )
