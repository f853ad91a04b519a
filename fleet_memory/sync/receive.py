"""Applying one memory received from a remote. Revisions decide the outcome, never clocks."""

from functools import cached_property

from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.ids import new_id
from fleet_memory.core.limits import check_content
from fleet_memory.core.memory import APPROVED, Content, Memory
from fleet_memory.core.records import ProposalKind, State
from fleet_memory.store.change import Action, Change, Past
from fleet_memory.store.principal import OWNER
from fleet_memory.store.proposals import Proposed
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.store.sync_bases import DROPPED, SyncBase
from fleet_memory.store.tombstones import Tombstone
from fleet_memory.store.writer import Writer
from fleet_memory.sync.erasure import forgotten_copy
from fleet_memory.sync.local_state import (
    LocalSyncState,
    PendingArrival,
    PendingArrivals,
)
from fleet_memory.sync.merge import MergeConflict, merged
from fleet_memory.sync.projects import SharedProjects
from fleet_memory.sync.records import TEAM_SCOPE, SharedMemory, syncable


class Arrival:
    """One incoming memory being applied. Create and use it within one `Store.writing`."""

    def __init__(self, store: Store, writer: Writer, arrived: PendingArrival) -> None:
        self._store, self._writer, self._arrived = store, writer, arrived
        self._shared: SharedMemory = arrived.shared.model_copy()
        self._held = PendingArrivals(store)
        self._team = store.teams.get(arrived.remote)
        self._here = LocalSyncState(store, arrived.shared.id)
        if self._here.is_outside(arrived.remote):
            raise InvalidInput("Its id is that of a memory which does not belong on this remote.")
        self._scope_ref = SharedProjects(store).local_scope(arrived.shared.place, arrived.remote)
        # An older device knows no repositories, and sends its edit as team-wide.
        is_of_a_team = bool(self._team) and self._here.is_known
        self._lost_its_scope = is_of_a_team and self._here.scope_ref != self._scope_ref
        if self._lost_its_scope and self._here.scope_ref.repository:
            self._scope_ref = self._here.scope_ref
        if self._team:
            by = self._shared.author
            if by.check == APPROVED and by.member != self._team.member:
                by = by._replace(check="")  # here it would pass as this user's own approval
            self._shared.author = by.for_a_team(by.member or "a teammate")
        known = self._here.base(self._shared.lineage[-1:])
        is_comparable = self._here.is_kept and self._shared.state is State.LIVE
        # A file that was edited on the remote by hand is a revision of its own.
        if known and known.content.name and is_comparable:
            theirs = self._shared.keeping_absent(self.theirs, known.content)
            if known.content.note_hash != theirs.note_hash:
                self._shared.lineage = [*self._shared.lineage, arrived.blob[:16]]

    def take(self) -> bool:
        """Apply, merge, hold or refuse the incoming memory. Return whether it changed here."""
        here, shared = self._here, self._shared
        if shared.state is not State.PURGED and here.has_seen(shared.lineage[-1]):
            self._take_known()
        elif shared.state in (State.PURGED, State.TRASHED):
            self._take_forgotten()
        elif here.is_kept:
            self._take_edit()
        else:
            self._take_new()
        return self._store.records.head_of(shared.id) != here.head

    @cached_property
    def theirs(self) -> Content:
        """The incoming content, plus our links to private memories, which a team never sees."""
        content, record, remote = self._shared.content, self._here.record, self._arrived.remote
        if remote == PERSONAL or record is None:
            return content
        store, links = self._store, record.memory.links
        private = (each for each in links if LocalSyncState(store, each.target).is_outside(remote))
        return content._replace(links=tuple(dict.fromkeys([*content.links, *private])))

    def adopt(self) -> Memory:
        """Make the remote's revision the latest here. Local changes are then applied on top."""
        shared, content = self._shared, self.theirs
        text = shared.text
        past = Past(text.created, text.updated, 1, shared.author) if text else None
        origin = text.origin if text and not self._team else ""
        change = self._change(Action.SYNC, content)._replace(past=past, origin=origin)
        memory = self._writer.apply(change._replace(revision_id=self._revision_id()))
        self._save_base(State.LIVE)
        return memory

    @property
    def _was_purged(self) -> bool:
        """Whether the remote has had the memory as purged."""
        return bool(self._here.agreed and self._here.agreed.state is State.PURGED)

    def _take_known(self) -> None:
        """Handle a revision that this device has already seen.

        It is our own push that landed before a crash, a tombstone with more hashes, or a remote
        that was rolled back.
        """
        here, shared = self._here, self._shared
        revision, latest = here.base(shared.lineage[-1:]), shared.lineage[-1]
        is_latest = latest in here.lineage[-1:] or latest not in here.lineage
        # A server that lost a purge takes it from a mere writer as a forgetting.
        if self._was_purged or not (is_latest and set(here.lineage) <= set(shared.lineage)):
            self._store.sync_bases.send_again([here.id], self._arrived.remote)
            return
        if shared.state is not State.LIVE and not here.is_kept:
            self._keep_tombstone()
        head = max(revision.sequence if revision else 0, here.agreed.head if here.agreed else 0)
        self._save_base(shared.state, head, self._remote_lacks_data())

    def _take_forgotten(self) -> None:
        here, shared = self._here, self._shared
        if here.is_kept and self._waits_for_review(None):
            return
        if not here.is_kept and here.state is State.PURGED and shared.state is not State.PURGED:
            self._keep_tombstone()
            state = State.PURGED if self._was_purged else State.TRASHED
            self._save_base(state, here.agreed.head if here.agreed else 0, is_ahead=True)
            return
        if record := here.record:
            content = record.memory.content
            if here.is_kept:
                # What was learned and no longer holds has no tombstones, so that it can return.
                is_retired = record.memory.is_learned and not shared.hashes
                action = Action.RETIRE if is_retired else Action.FORGET
                self._writer.apply(self._change(action, content))
            if shared.state is State.PURGED and here.state is not State.PURGED:
                self._writer.apply(self._change(Action.PURGE, content))
        self._keep_tombstone()
        self._save_base(shared.state, is_ahead=self._remote_lacks_data())

    def _take_new(self) -> None:
        """Handle a live memory that is new to this device, or that was forgotten here."""
        store, here, lineage = self._store, self._here, self._shared.lineage
        if here.agreed and here.agreed.blob == DROPPED:
            is_forgotten = False
        elif here.record or here.agreed:
            is_forgotten = here.state is State.PURGED or not here.is_behind(lineage)
        else:  # a bundle's tombstone has no revision, and may be older than a restore
            is_forgotten = self.theirs.text_hash in store.tombstones.of(here.id)
            is_forgotten &= not self._shared.was_restored
        if is_forgotten:
            self._refuse(here.state)
        elif not here.is_known and (owner := forgotten_copy(store, self.theirs, self._scope_ref)):
            self._refuse(owner.state)
        elif not self._waits_for_review(self.theirs):
            memory = self.adopt()
            earlier = here.record.memory.content if here.record else self.theirs
            content = self._shared.keeping_absent(self.theirs, earlier)
            if content != self.theirs:
                self._writer.apply_as_owner(Action.SYNC, memory, content)

    def _take_edit(self) -> None:
        here, lineage = self._here, self._shared.lineage
        if here.record is None or here.tip is None:
            return
        if here.record.state is not State.LIVE:
            raise self._store.withheld_error(here.record)
        ours, base = here.tip.content, here.base(lineage)
        is_behind = here.is_behind(lineage)
        try:
            content = self.theirs
            if not is_behind:
                unchanged = self._shared.keeping_absent(content, (base or here.tip).content)
                content = _merge_checked(base and base.content, ours, unchanged)
            elif (kept := self._shared.keeping_absent(content, ours)) != content:
                content = kept
        except MergeConflict:
            self._hold()
            return
        if not content.says_the_same(ours) and self._waits_for_review(content):
            return
        was_moved = not is_behind and here.agreed and here.agreed.scope_ref != here.scope_ref
        scope_ref = here.scope_ref if was_moved else self._scope_ref
        memory = self.adopt()
        if scope_ref != memory.scope_ref or not content.says_the_same(self.theirs):
            change = Change(Action.SYNC, OWNER, scope_ref, content, here.id)
            self._writer.apply(change._replace(author=here.tip.author))

    def _refuse(self, state: State) -> None:
        """Reject an edit to a memory forgotten here, and queue a newer revision for the remote."""
        here, shared = self._here, self._shared
        if shared.text:
            text = Content("", shared.text.description, shared.text.body)
            self._store.tombstones.add(here.id, self._scope_ref, [], [text])
        self._save_base(state, is_ahead=True, answers=True)

    def _keep_tombstone(self) -> None:
        shared = self._shared
        self._store.tombstones.keep(
            Tombstone(hashed, kind, shared.id, self._scope_ref)
            for hashed, kind in syncable(shared.hashes, bool(self._team)).items()
        )
        if shared.merged_into and not self._store.records.survivor_of(shared.id):
            self._store.records.record_merge(shared.id, shared.merged_into)

    def _remote_lacks_data(self) -> bool:
        if (text := self._shared.text) and self._here.record:
            return any(getattr(self._here.record.memory, name) for name in text.absent_fields)
        ours = self._store.tombstones.of(self._shared.id)
        wanted = set(syncable(ours, bool(self._team)))
        return self._shared.state is not State.LIVE and not wanted <= set(self._shared.hashes)

    def _waits_for_review(self, content: Content | None) -> bool:
        """Hold the change if its team needs review, and return whether it must wait.

        Once the user approves it, the local memory matches it and the next sync accepts it.
        """
        if not (self._team and self._team.needs_review):
            return False
        if self._hold():
            here, proposals = self._here, self._writer.proposals
            revision = here.record.memory.revision if here.record and here.is_kept else 0
            name = content.name if content else here.record.memory.name if here.record else ""
            reason = f"A change from the team {self._team.name}."
            is_theirs = content is None or content is self.theirs
            revision_id = self._revision_id() if is_theirs else ""
            proposals.drop_teammates(here.id)
            proposal = proposals.open(ProposalKind.HELD, self._shared.author, reason)
            proposed = Proposed(here.id, self._scope_ref, revision, content)
            proposals.add(proposal, proposed._replace(revision_id=revision_id), name)
        return True

    def _hold(self) -> bool:
        """Store the change as a pending arrival. Return False if it was already pending."""
        earlier = self._held.get(self._shared.id)
        if is_new := not (earlier and earlier.blob == self._arrived.blob):
            self._held.put(self._arrived)
        return is_new

    def _change(self, action: Action, content: Content) -> Change:
        shared = self._shared
        return Change(action, OWNER, self._scope_ref, content, shared.id, author=shared.author)

    def _revision_id(self) -> str:
        revision_id = self._shared.lineage[-1]
        if self._store.records.has_revision(revision_id):
            raise InvalidInput("Its revision is that of another memory.")
        return revision_id

    def _save_base(
        self, state: State, head: int | None = None, is_ahead: bool = False, answers: bool = False
    ) -> None:
        memory_id, theirs = self._shared.id, self._shared.lineage
        known = set(theirs)
        lineage = [*(each for each in self._here.lineage if each not in known), *theirs]
        lineage += [new_id()] if answers else []
        head = self._store.records.head_of(memory_id) if head is None else head
        lacks_scope = self._lost_its_scope and self._arrived.shared.place == TEAM_SCOPE
        blob = "" if is_ahead or lacks_scope else self._arrived.blob
        self._store.sync_bases.put(SyncBase(memory_id, self._scope_ref, state, head, blob, lineage))
        if self._shared.outdated and self._shared.text:
            self._store.records.note_outdated(memory_id, self._shared.text.content)
        self._held.drop(memory_id)
        self._writer.proposals.drop_teammates(memory_id)


def _merge_checked(base: Content | None, ours: Content, theirs: Content) -> Content:
    try:
        return check_content(merged(base, ours, theirs))
    except (InvalidInput, SecretFound):
        raise MergeConflict from None
