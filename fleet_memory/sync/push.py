"""Turning what changed here into the remote's files."""

from __future__ import annotations

from dataclasses import dataclass, field

from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Author, Scope, ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import SyncBase, SyncBases
from fleet_memory.sync import records as shared_format
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.projects import SharedProjects
from fleet_memory.sync.records import MemoryText, SharedMemory, SharedProject


@dataclass
class Delivery:
    files: dict[str, bytes] = field(default_factory=dict)
    memories: list[SyncBase] = field(default_factory=list)
    """The sync bases to record once the push has succeeded."""
    projects: list[tuple[SharedProject, str]] = field(default_factory=list)
    has_a_purge: bool = False

    def add(self, path: str, file: SharedMemory | SharedProject) -> str:
        self.files[path] = shared_format.encoded(file)
        return shared_format.blob_id(self.files[path])


class Push:
    def __init__(self, store: Store, remote: str) -> None:
        self._store = store
        self._remote = remote
        self._team = store.teams.get(remote)
        self._bases = SyncBases(store.db)
        self._projects = SharedProjects(store)

    def prepare(self) -> Delivery:
        delivery, coming = Delivery(), set()
        with self._store.db.snapshot():
            for memory_id in self._bases.waiting(self._remote):
                here = LocalSyncState(self._store, memory_id)
                place = self._add(delivery, here)
                coming |= {place.owner} if place.scope is Scope.PROJECT else set()
            for project in self._projects.waiting(coming) if self._remote == PERSONAL else ():
                blob = delivery.add(shared_format.project_path(project.id), project)
                delivery.projects.append((project, blob))
        return delivery

    def landed(self, delivery: Delivery) -> None:
        with self._store.db.transaction(durable=False):
            for project, blob in delivery.projects:
                self._projects.take(project, blob)
            for agreed in delivery.memories:
                self._bases.put(agreed)

    def _add(self, delivery: Delivery, here: LocalSyncState) -> ScopeRef:
        agreed, place = here.agreed, here.place
        if agreed and agreed.blob and not here.has_unsent:  # its trash has expired, and no more
            delivery.memories.append(agreed._replace(head=here.head))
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
        blob = delivery.add(shared_format.memory_path(here.id), shared)
        delivery.memories.append(SyncBase(here.id, place, here.state, here.head, blob, lineage))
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
