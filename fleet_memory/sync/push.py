"""Turning what changed here into the remote's files."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from fleet_memory.adapters.remote import Changes, Pushed
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import USER_SCOPE, Author, Scope, ScopeRef
from fleet_memory.core.permissions import Rights
from fleet_memory.core.records import Revision, State
from fleet_memory.store.change import Action
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import UNSENT, SyncBase
from fleet_memory.store.sync_tables import Outcome, SentHold
from fleet_memory.sync import proposing, records
from fleet_memory.sync.guards import GuardSync
from fleet_memory.sync.holds import Holds
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.sync.projects import SharedProjects
from fleet_memory.sync.records import HeldChange, MemoryText, SharedGuard, SharedProject
from fleet_memory.sync.schedule import unsent_cues

_REASON = "its author may only propose changes"


@dataclass
class Delivery:
    """The files to push, and by path what to record for each one that lands."""

    files: dict[str, bytes | None] = field(default_factory=dict)
    memories: dict[str, SyncBase] = field(default_factory=dict)
    projects: dict[str, SharedProject] = field(default_factory=dict)
    proposed: dict[str, LocalSyncState] = field(default_factory=dict)
    followed: dict[str, SentHold] = field(default_factory=dict)
    """The proposals whose outcome the user is to be told."""
    withdrawn: list[str] = field(default_factory=list)
    handed_over: dict[str, str] = field(default_factory=dict)
    """The ids of this device's held changes that go to another one."""
    decided: dict[str, str] = field(default_factory=dict)
    """The ids of received holds that are to be deleted."""
    verdicts: dict[str, str] = field(default_factory=dict)
    guards: dict[str, SharedGuard] = field(default_factory=dict)
    cues: dict[str, list[str]] = field(default_factory=dict)
    """The cues that go along, by their memory's id."""
    only_cues: set[str] = field(default_factory=set)
    """The paths of the memories that are sent again just for their cues."""
    unchanged: list[SyncBase] = field(default_factory=list)
    unsendable: list[LocalSyncState] = field(default_factory=list)
    relayed_purges: set[str] = field(default_factory=set)
    """The paths of teammates' purges that are sent again. A refusal is not this user's failure."""
    has_a_purge: bool = False

    def add(self, path: str, file: BaseModel) -> str:
        self.files[path] = records.encoded(file)
        return path

    def in_order(self) -> dict[str, bytes | None]:
        """Return the files so that any first part of them makes sense to another device.

        A project opens its scope, and what is forgotten frees its name.
        """
        forgotten = (path for path, base in self.memories.items() if base.state is not State.LIVE)
        first = (records.FORMAT_PATH, *self.projects, *forgotten)
        return {path: self.files[path] for path in first if path in self.files} | self.files


class Push:
    def __init__(self, store: Store, remote: str) -> None:
        self._store, self._remote, self._team = store, remote, store.teams.get(remote)
        self._bases, self._sent = store.sync_bases, store.sent_holds
        self._holds = Holds(store, remote)
        self._guards = GuardSync(store, remote)
        self._projects = SharedProjects(store)

    def prepare(
        self, changes: Changes, held_before: float | None, departed: Collection[str]
    ) -> Delivery:
        """Collect what is to be sent, with the changes that were held here before a time.

        A change to a memory that has `departed` from this device's reach is only proposed.
        """
        delivery, scope_refs, rights = Delivery(), list[ScopeRef](), changes.rights
        if rights is Rights.READ:
            return delivery
        if rights is Rights.PROPOSE:
            self._propose_promotions()
        with self._store.snapshot():
            for memory_id in self._bases.waiting(self._remote):
                here = LocalSyncState(self._store, memory_id)
                is_the_owners = changes.is_for_one_project and here.scope_ref == USER_SCOPE
                is_beyond_the_key = memory_id in departed or is_the_owners
                # On a throwaway machine, a thread's memory ends with the machine.
                if held_before is not None and here.scope_ref.scope is Scope.THREAD:
                    about = (here.state, here.head, UNSENT, here.lineage or [new_id()])
                    delivery.unchanged.append(SyncBase(here.id, here.scope_ref, *about))
                    continue
                scope_refs.append(here.scope_ref)
                if rights is Rights.WRITE and not is_beyond_the_key:
                    self._add(delivery, here)
                else:
                    self._propose(delivery, here, is_followed=not is_beyond_the_key)
            self._add_open_proposals(delivery)
            for memory_id in unsent_cues(self._store, self._remote, rights):
                here = LocalSyncState(self._store, memory_id)
                delivery.only_cues.add(self._add_memory(delivery, here))
            for guard in self._guards.outgoing(rights):
                delivery.guards[delivery.add(records.guard_path(guard.id), guard)] = guard
            for hold_id, verdict in self._holds.decided() if rights is Rights.WRITE else ():
                delivery.files[path := records.hold_path(hold_id)] = None
                delivery.decided[path] = hold_id
                delivery.verdicts |= {path: verdict} if verdict else {}
            for proposal, hold in () if held_before is None else self._holds.held_here(held_before):
                delivery.handed_over[delivery.add(records.hold_path(hold.id), hold)] = proposal.id
                scope_refs += (change.scope_ref for change in proposal.changes)
            coming = {each.owner for each in scope_refs if each.scope is Scope.PROJECT}
            for project in self._projects.waiting(coming) if self._remote == PERSONAL else ():
                delivery.projects[delivery.add(records.project_path(project.id), project)] = project
        return delivery

    def record_landing(self, delivery: Delivery, pushed: Pushed) -> bool:
        """Record what the remote took. Return whether a purge was not taken as one."""
        versions = pushed.versions
        with self._store.transaction(durable=False):
            for agreed in delivery.unchanged:
                self._bases.put(agreed)
            for hold_id in delivery.withdrawn:
                self._sent.drop(hold_id)
            for guard in delivery.guards.values():  # a refused one waits for the next whole listing
                self._guards.note_sent(guard.id, guard.version)
            for memory_id, cues in delivery.cues.items():
                self._store.model_cues.note_sent(memory_id, cues)
            for path, version in versions.items():
                if path in delivery.followed:
                    self._sent.put(delivery.followed[path], Outcome.WAITING)
                elif path in delivery.projects:
                    self._projects.take(delivery.projects[path], version)
                elif path in delivery.memories:
                    self._bases.put(delivery.memories[path]._replace(blob=version))
                elif path in delivery.handed_over:
                    self._store.proposals.drop(delivery.handed_over[path])
                elif path in delivery.decided:
                    self._holds.forget(delivery.decided[path])
        proposed = [here for path, here in delivery.proposed.items() if path in versions]
        altered = (path for path in delivery.memories if path in pushed.refusals)
        sent = (delivery.memories[path] for path in altered if path in versions)
        unpurged = [*(LocalSyncState(self._store, base.memory_id) for base in sent), *proposed]
        unpurged = [here for here in unpurged if here.state is State.PURGED]
        if proposed or unpurged or delivery.unsendable:
            with self._store.writing() as writer:
                for here in (*proposed, *delivery.unsendable):
                    proposing.take_back(self._store, writer, here)
                for here in unpurged:  # so that it can come back, as the others have it
                    self._store.tombstones.lift(here.id)
                    self._bases.disown(here.id, here.scope_ref, here.head)
        return bool(unpurged)

    def _propose_promotions(self) -> None:
        """Offer what was promoted before this device knew that the team has review."""
        if self._store.sync.unsent_promotions(self._remote):
            with self._store.writing() as writer:
                undone = proposing.undo_promotions(self._store, writer, self._remote)
                for memory, scope_ref in undone:
                    proposing.propose_promotion(self._store, memory, scope_ref)

    def _propose(self, delivery: Delivery, here: LocalSyncState, is_followed: bool) -> None:
        if here.tip and (hold := proposing.as_hold(here)):
            path = self._add_hold(delivery, hold, here.tip)
            delivery.proposed[path] = here
            delivery.followed |= {path: hold} if is_followed else {}
        else:
            delivery.unsendable.append(here)

    def _add_open_proposals(self, delivery: Delivery) -> None:
        """Add the proposals that the remote lacks, and withdraw those that were purged here."""
        for hold in self._sent.all(self._remote):
            revision = proposing.proposed_revision(self._store, hold)
            if hold.outcome is Outcome.UNSENT and revision:
                delivery.followed[self._add_hold(delivery, hold, revision)] = hold
            elif hold.outcome is Outcome.WAITING and self._team and self._was_purged(hold):
                delivery.files[records.hold_path(hold.id)] = None
                delivery.withdrawn.append(hold.id)

    def _was_purged(self, hold: SentHold) -> bool:
        return LocalSyncState(self._store, hold.memory_id).state is State.PURGED

    def _add_hold(self, delivery: Delivery, hold: SentHold, revision: Revision) -> str:
        source, key_of = LocalSyncState(self._store, hold.memory_id), self._projects.shared_scope
        text = None if proposing.is_a_removal(revision) else self._text(source, revision)
        old, new = source.scope_ref, hold.scope_ref
        changes = [HeldChange(memory_id=hold.target, place=key_of(new), base=hold.base, text=text)]
        if old != new and old.team == new.team != "" and source.lineage:  # it moves within a team
            base = source.lineage[-1]
            changes.append(HeldChange(memory_id=source.id, place=key_of(old), base=base))
        author = self._author(revision)
        shared = records.SharedHold(id=hold.id, author=author, reason=_REASON, changes=changes)
        return delivery.add(records.hold_path(hold.id), shared)

    def _add(self, delivery: Delivery, here: LocalSyncState) -> None:
        agreed = here.agreed
        if agreed and agreed.blob and not here.has_unsent:  # its trash has expired, and no more
            delivery.unchanged.append(agreed._replace(head=here.head))
        else:
            self._add_memory(delivery, here)

    def _add_memory(self, delivery: Delivery, here: LocalSyncState) -> str:
        scope_ref, lineage = here.scope_ref, here.lineage
        cues = self._store.model_cues.to_share(here.id) if here.is_kept else None
        delivery.cues |= {} if cues is None else {here.id: cues}
        if here.has_unsent or not lineage:
            lineage = [*lineage, here.tip.id if here.tip else new_id()]
        shared = records.SharedMemory.model_construct(
            id=here.id,
            place=self._projects.shared_scope(scope_ref),
            state=here.state,
            lineage=lineage,
            author=self._author(here.tip),
            text=self._text(here, here.tip) if here.is_kept else None,
            hashes=records.syncable(self._store.tombstones.of(here.id), bool(self._team)),
            was_restored=here.is_kept and self._store.records.was_ever_forgotten(here.id),
            merged_into=self._survivor(here),
            cues=cues,
            outdated=bool(here.is_kept and here.record and here.record.memory.gist),
        )
        path = delivery.add(records.memory_path(here.id), shared)
        delivery.memories[path] = SyncBase(here.id, scope_ref, here.state, here.head, "", lineage)
        delivery.has_a_purge |= here.state is State.PURGED
        is_own = here.tip and not here.tip.author.member
        if self._team and here.state is State.PURGED and not is_own:
            delivery.relayed_purges.add(path)
        return path

    def _author(self, revision: Revision | None) -> Author:
        author = revision.author if revision else Author()
        # A device that gets only this revision must not take a tag's author for the text's.
        if revision and revision.action in (Action.SAVE, Action.RESTORE) and not self._team:
            record = self._store.records.get(revision.memory_id)
            author = record.memory.author if record and not record.memory.rule else author
        return author.for_a_team(author.member or self._team.member) if self._team else author

    def _text(self, here: LocalSyncState, revision: Revision | None) -> MemoryText | None:
        if not (here.record and revision):
            return None
        memory, content = here.record.memory, revision.content
        links = tuple(link for link in content.links if self._may_name(link.target))
        absent: dict[str, Any] = dict.fromkeys(self._store.records.unused_fields(here.id))
        content = content._replace(links=links)._replace(**absent)
        origin = "" if self._team else memory.origin
        return records.text_of(content, memory.created, memory.updated, origin)

    def _survivor(self, here: LocalSyncState) -> str | None:
        survivor = self._store.records.survivor_of(here.id)
        return survivor if survivor and self._may_name(survivor) else None

    def _may_name(self, memory_id: str) -> bool:
        return not (self._team and LocalSyncState(self._store, memory_id).is_outside(self._remote))
