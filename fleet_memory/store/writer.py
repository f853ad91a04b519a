"""The store's only write path. Every change to a memory passes through `Writer.apply`."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator

from fleet_memory.core import clock, fields
from fleet_memory.core.errors import NotAllowed, tolerating
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.limits import check_content, refuse_new_waivers, refuse_secret
from fleet_memory.core.memory import CAPTURED, SUPERSEDES, Author, Content, Memory, ScopeRef
from fleet_memory.core.names import name_key, slug
from fleet_memory.core.note_text import is_derived, summary, with_current_description
from fleet_memory.core.records import FORGOTTEN, KEPT, ProposalKind, Record, State
from fleet_memory.core.secrets import MASK
from fleet_memory.platform.files import LONGEST_PATH, is_in_use
from fleet_memory.platform.locks import locked
from fleet_memory.store import memory_files, meta
from fleet_memory.store.change import Action, Change, FileState
from fleet_memory.store.change_checks import BY_REQUEST, ERASING, ChangeChecks, scope_after
from fleet_memory.store.database import marks
from fleet_memory.store.folders import Folders
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.links import (
    record_former_name,
    record_links,
    record_tags,
    with_inherited_links,
)
from fleet_memory.store.pending import PendingFiles
from fleet_memory.store.principal import OWNER
from fleet_memory.store.proposals import Proposed
from fleet_memory.store.tables import Tables
from fleet_memory.store.traces import trace_with_turns
from fleet_memory.store.typed_words import erase_with_its_turns

_STATE_AFTER = {
    Action.FORGET: State.TRASHED,
    Action.ABSORB: State.TRASHED,
    Action.RETIRE: State.TRASHED,
    Action.PURGE: State.PURGED,
    Action.EXPIRE: State.PURGED,
}
_EVENTS = (Action.RESTORE, Action.MOVE, Action.MERGE, Action.SYNC, Action.RESOLVE)
_TWINS = """SELECT absorbed FROM merges JOIN memories m ON m.id = absorbed
    JOIN revisions ON sequence = head WHERE survivor = ? AND action = ?"""
_BY_A_MEMBER = (*BY_REQUEST, Action.PIN, Action.UNPIN, Action.RESTORE, Action.MOVE)
_REWORDING = (Action.SAVE, Action.HAND_EDIT, Action.REVERT, Action.MERGE)
"""The actions by which the user changes a text here, as an import or a sync does not."""
_SHORTEST_STEM = 8
_ERASED = Content("", "", "", "")
_ERASED_WITH_A_MEMORY = ("resolutions", "sightings", "confirmations", "index_entries", "irrelevant")
_COLUMNS = ", ".join(Content._fields)


class Writer:
    """Applies changes to memories. Get one from `Store.writing`, with its lock and transaction."""

    def __init__(self, store: Tables) -> None:
        self._store = store
        self._db = store.db
        self.folders = Folders(store.home.memories, store.projects)
        self.guards = store.guards
        self.pending = PendingFiles(store.db, store.home.memories)
        self.proposals = store.proposals
        self._check = ChangeChecks(store, self.pending)
        self.held: set[str] = set()
        """The ids of the memories whose changes were held for approval rather than applied."""
        self._proposal_id = ""

    def apply(self, change: Change) -> Memory:
        """Validate a change, apply it or hold it for approval, and return the resulting memory.

        A refused change leaves nothing behind, so a batch can go on past it.
        """
        current = self._store.records.get(change.memory_id) if change.memory_id else None
        action = "forget" if change.action in _STATE_AFTER else "save"
        principal, scope_ref = change.principal, scope_after(change, current)
        if refusal := principal.permissions.refusal(action, scope_ref.scope):
            raise NotAllowed(refusal)
        is_own = change.action in _BY_A_MEMBER and not change.author  # else it came by sync
        if is_own and scope_ref.team:
            self._store.remotes.require_writer(scope_ref.team)
        if current:
            self._check.access(change, current)
        if change.action in _STATE_AFTER:
            content = _ERASED if change.action in ERASING else change.content
        else:
            content = check_content(_with_refreshed_description(change, current))
            refuse_secret(change.origin, "The origin")
            earlier = _all_text(current.memory.content) if current else ""
            change.principal.refuse_private(_all_text(content), earlier)
            if change.principal.is_an_agent and change.action in (Action.SAVE, Action.BUILD):
                refuse_new_waivers(content, current and current.memory.content)
            if current and self._is_no_change(change, content, current):
                return current.memory
        if current:
            self._check.revision(change, current)
        # Sync settles names itself, since two memories that arrive together may swap theirs.
        if change.action not in _STATE_AFTER and change.action is not Action.SYNC:
            self._check.name_and_tombstones(change, content, current)
        if change.action is Action.SAVE and SUPERSEDES in dict(content.links):
            self._check.succession(change, self._next_revision(change, content, current), current)
        if change.principal.hold:
            return self._hold(change, content, current)
        # A team's memory that only this device drops may come back, and others still have it.
        is_gone_for_good = change.action in ERASING and not change.scope_ref.team
        if change.action is Action.PURGE or is_gone_for_good:
            self.guards.erase(change.memory_id)
        elif current and change.action not in ERASING:
            is_the_users = change.action in _REWORDING and not change.principal.is_an_agent
            self.guards.follow(current.memory, content, is_the_users)
        memory = self._record(change, content, current)
        if change.action is Action.SAVE and not memory.is_captured:
            for captured in self._store.captures.replaced_by(memory):
                self.absorb(captured, memory)
        if change.action is Action.SAVE and not memory.agents:
            self.proposals.drop_corrections(content, memory.scope_ref)
        return memory

    def apply_as_owner(
        self,
        action: Action,
        memory: Memory,
        content: Content | None = None,
        author: Author | None = None,
    ) -> Memory:
        """Change a memory in the owner's name, in its scope. Without `content`, it keeps that."""
        content = content or memory.content
        change = Change(action, OWNER, memory.scope_ref, content, memory.id, author=author)
        return self.apply(change)

    def purge(self, record: Record) -> None:
        """Purge a memory. One that is kept is forgotten first, which leaves its tombstones."""
        if record.state in KEPT:
            self.apply_as_owner(Action.FORGET, record.memory)
        self.apply_as_owner(Action.PURGE, record.memory)

    def absorb(self, old: Memory, survivor: Memory) -> None:
        """Trash a memory that another now stands for. Links to it lead to the survivor."""
        if (record := self._store.records.get(old.id)) and self._store.is_fresh(record):
            self.apply_as_owner(Action.ABSORB, old)
            self._store.records.record_merge(old.id, survivor.id, survivor.revision)
            self.guards.move(old.id, survivor.id)

    def copy_history(self, old: Memory, new_id: str) -> None:
        """Give a memory that is about to be created the revisions and the use of another."""
        columns = f"number, action, at, author, outdated, {_COLUMNS}"
        copies = f"SELECT lower(hex(randomblob(8))), '[]', ?, {columns} FROM revisions"
        query = f"INSERT INTO revisions (id, parents, memory_id, {columns}) {copies}"
        self._db.execute(f"{query} WHERE memory_id = ? ORDER BY number", (new_id, old.id))
        self.hand_over(old.id, new_id)

    def hand_over(self, old_id: str, new_id: str) -> None:
        """Give a memory the use, the guard and the imported notes of one that it stands for."""
        self.guards.move(old_id, new_id)
        for table in ("ledger", "index_entries", "usage", "confirmations", "irrelevant"):
            query = f"UPDATE OR REPLACE {table} SET memory_id = ? WHERE memory_id = ?"
            self._db.execute(query, (new_id, old_id))

    def track_file(self, memory_id: str, file: FileState, state: State = State.LIVE) -> None:
        """Record a memory file's path, hash and signature and its state, without a revision."""
        query = "UPDATE memories SET path = ?, file_hash = ?, file_stat = ?, state = ? WHERE id = ?"
        self._db.execute(query, (*file, state, memory_id))

    def carry_over_forgotten(self, old: ScopeRef, new: ScopeRef) -> None:
        """Copy the tombstones of scope `old` to `new`, and move its trashed memories there."""
        self._store.tombstones.carry_over(old, new)
        query = "UPDATE memories SET place = ? WHERE place = ? AND state = ?"
        self._db.execute(query, (new.key, old.key, State.TRASHED))

    def _is_no_change(self, change: Change, content: Content, current: Record) -> bool:
        if change.action in _EVENTS or not content.says_the_same(current.memory.content):
            return False
        is_by_hand = change.principal.is_owner and not change.principal.check
        if change.action is Action.PIN and is_by_hand and not current.memory.rule:
            return False  # it came in pinned, and the user now makes it their own
        if change.file:
            self.track_file(current.memory.id, change.file)
        return True

    def _hold(self, change: Change, content: Content, current: Record | None) -> Memory:
        memory, by = self._next_revision(change, content, current), change.principal
        self._proposal_id = self._proposal_id or self.proposals.open(
            ProposalKind.HELD, by.author, by.hold, (), by.sources, by.is_attended
        )
        kept = None if change.action in _STATE_AFTER else content
        proposed = Proposed(memory.id, memory.scope_ref, memory.revision - 1, kept, change.origin)
        self.proposals.add(self._proposal_id, proposed, memory.name)
        self.held.add(memory.id)
        return memory

    def _next_revision(self, change: Change, content: Content, current: Record | None) -> Memory:
        now = clock.now()
        if change.written:
            now = min(now, max(change.written, current.memory.updated if current else 0))
        earlier = current.memory if current else None
        scope_ref = scope_after(change, current)
        project = self._store.projects.get(scope_ref.owner)
        memory = Memory(
            change.memory_id or new_id(),
            **content._asdict(),
            scope_ref=scope_ref,
            project=project.name if project else None,
            revision=earlier.revision + 1 if earlier else 1,
            created=earlier.created if earlier else now,
            updated=now,
            author=change.author or change.principal.author,
            origin=earlier.origin if earlier else change.origin,
        )
        if change.past and not earlier:
            past, updated = change.past, min(change.past.updated, now)
            memory = memory._replace(created=past.created, updated=updated)
            return memory._replace(revision=past.revision, author=past.author)
        if change.past and change.action is Action.SYNC:
            return memory._replace(updated=min(change.past.updated, now))
        if earlier and change.action is Action.MOVE:
            return memory._replace(updated=earlier.updated, author=earlier.author)
        return memory

    def _record(self, change: Change, content: Content, current: Record | None) -> Memory:
        if current and change.action not in (*ERASING, Action.HAND_EDIT):
            dormant = self._store.records.links_to_trashed(current)
            content = content._replace(links=tuple(dict.fromkeys([*content.links, *dormant])))
        if change.action in (Action.SAVE, Action.BUILD, Action.MERGE):
            content = with_inherited_links(content, current and current.memory, self._stored)
        memory = self._next_revision(change, content, current)
        state, changer = _STATE_AFTER.get(change.action, State.LIVE), memory.author
        if current:
            memory = self._dated_by_its_text(memory, change, current, state)
        if state is State.LIVE:
            self._store.tombstones.lift(memory.id)
            if change.action in (Action.RESTORE, Action.SYNC):
                self._db.execute("DELETE FROM merges WHERE absorbed = ?", (memory.id,))
            file = change.file or self._write_file(memory, current)
        else:
            memory = self._record_deletion(memory, change.action, current)
            file = FileState("", "", "")
        record_links(self._db, memory, state is State.LIVE)
        record_tags(self._db, memory, state is State.LIVE)
        self._store.marks.follow(current.memory if current else None, memory, state is State.LIVE)
        self.proposals.follow(current.memory if current else None, memory, state is State.LIVE)
        self._store.model_cues.follow(current.memory if current else None, memory.id, content)
        if current:
            self._store.index_entries.follow(current.memory, memory)
            record_former_name(self._db, current.memory, memory)
        head = self._insert_revision(change, memory._replace(author=changer), current)
        session = (change.author or change.principal.author).session
        self._store.events.record("memory", change.action, memory.id, memory.scope_ref.key, session)
        row = (name_key(memory.name), state, head, memory.pinned, json.dumps(memory.agents))
        self._db.execute(
            "REPLACE INTO memories (number, id, place, name_key, state, head, pinned, agents, "
            "created, updated, origin, path, file_hash, file_stat, type, author, source) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
            "coalesce((SELECT source FROM memories WHERE number = ?1), ?))",
            (
                *(current.number if current else None, memory.id, memory.scope_ref.key),
                *(*row, memory.created, memory.updated, memory.origin, *file),
                *(memory.type, memory.author.agent, _source(change, memory)),
            ),
        )
        return self._store.records.without_dead_links(memory)

    def _stored(self, memory_id: str) -> Memory | None:
        return record.memory if (record := self._store.records.get(memory_id)) else None

    def _dated_by_its_text(
        self, memory: Memory, change: Change, current: Record, state: State
    ) -> Memory:
        """Keep the text's age and author through a change such as a tag or a restore."""
        before, key = current.memory, meta.Key(f"written:{memory.id}", 0.0)
        written = before.updated
        if current.state in FORGOTTEN:  # in the trash, its time is that of the forget
            written = self._db.get(key)
            self._db.execute("DELETE FROM meta WHERE key = ?", (key.name,))
        if state is State.TRASHED:
            self._db.put(key, written)
        is_the_same = (memory.description, memory.body) == (before.description, before.body)
        if state is not State.LIVE or not is_the_same:
            return memory
        first = self._store.records.text_revision(before)
        updated = memory.updated if change.past else written or first.at
        return memory._replace(updated=updated, author=first.author)

    def _insert_revision(self, change: Change, memory: Memory, current: Record | None) -> int:
        parents = [current.revision_id] if current else []
        row = (
            *(change.revision_id or new_id(), json.dumps(parents), memory.id, memory.revision),
            *(change.action, clock.now(), json.dumps(memory.author)),
            *fields.to_row(memory.content),
        )
        columns = f"id, parents, memory_id, number, action, at, author, {_COLUMNS}"
        inserted = self._db.execute(f"INSERT INTO revisions ({columns}) VALUES ({marks(row)})", row)
        return inserted.lastrowid or 0

    def _write_file(self, memory: Memory, current: Record | None) -> FileState:
        folder = self.folders.of(memory.scope_ref)
        earlier, path = None, current.path if current else ""
        if current and current.state is State.LIVE and not self.pending.holds(path):
            with tolerating(is_in_use):  # then its comments are lost, and not the save
                earlier = memory_files.read(self._store.home.memories / path)
        # A file that was named after a credential gets a new name with the mask.
        was_masked = current and current.state is State.WITHHELD and MASK in memory.name
        if current and path and (current.memory.scope_ref != memory.scope_ref or was_masked):
            self.pending.remove(path)
            path = ""
        if not path:
            room = LONGEST_PATH - len(f"{self._store.home.memories}/{folder}/-{memory.id}.md")
            stem = slug(memory.name, max(room, _SHORTEST_STEM))
            path = f"{folder}/{stem}.md"
            if self._is_taken(path):
                path = f"{folder}/{stem}-{memory.id}.md"
        data = memory_files.render(memory, earlier, current.memory.properties if current else "")
        return FileState(path, digest(data), self.pending.write(path, data))

    def _is_taken(self, path: str) -> bool:
        on_disk = os.path.lexists(self._store.home.memories / path)
        return on_disk or self._store.records.at_path(path) is not None

    def _record_deletion(self, memory: Memory, action: Action, current: Record | None) -> Memory:
        self._db.execute("DELETE FROM held_arrivals WHERE memory_id = ?", (memory.id,))
        if action is Action.PURGE:
            erase_with_its_turns(self._store, memory.id, trace_with_turns(self._store, memory.id))
            for revision in self._store.records.history(memory.id):
                self.proposals.drop_corrections(revision.content)
            for twin in self._db.column(_TWINS, (memory.id, Action.ABSORB)):
                self.apply(Change(Action.EXPIRE, OWNER, memory.scope_ref, _ERASED, twin))
        if action in ERASING:
            for table in _ERASED_WITH_A_MEMORY:
                self._db.execute(f"DELETE FROM {table} WHERE memory_id = ?", (memory.id,))
            self._store.records.overwrite(_ERASED, "memory_id", memory.id)
            self._store.import_results.erase(memory.id)
            self._store.findings.delete(memory.id)
            self._db.put(meta.PURGE_PENDING, memory.id)
            return memory._replace(origin="")
        texts = [revision.content for revision in self._store.records.history(memory.id)]
        notes = [transfer_base.key for transfer_base in self._store.ledger.for_memory(memory.id)]
        if action is Action.FORGET:
            self._store.tombstones.add(memory.id, memory.scope_ref, [memory.origin, *notes], texts)
        if current and current.path:
            self.pending.remove(current.path)
        return memory


def _all_text(content: Content) -> str:
    return "\n".join(text for name, text in fields.texts_of(content).items() if name != "links")


def _with_refreshed_description(change: Change, current: Record | None) -> Content:
    """Return the change's content, with a description that follows the text it was made from."""
    if not (current and change.action is Action.SAVE):
        return change.content
    before, content = current.memory.content, change.content
    is_untouched = content.description == before.description and content.body != before.body
    is_a_section = SECTION_KEY.search(current.memory.origin)
    if is_a_section and is_untouched and is_derived(before.description, before.body):
        return content._replace(description=summary(content.body) or content.description)
    return with_current_description(before, content)


def _source(change: Change, memory: Memory) -> str:
    """Return how a new memory entered this store, such as "sync", "file" or an agent's name."""
    if memory.is_captured:
        return CAPTURED
    if change.action is Action.SYNC:
        return "sync"
    if memory.is_built or memory.is_learned:
        return "conversations"
    if change.past and change.action is not Action.MOVE:
        return "bundle"
    if change.action is Action.HAND_EDIT:
        return "file"
    return memory.author.agent if memory.origin else "saved"


@contextlib.contextmanager
def writing(store: Tables) -> Iterator[Writer]:
    """Yield a writer whose changes land together or not at all, durably once the block ends."""
    with locked(store.home.lock("store"), store.timeout):
        writer = Writer(store)
        writer.pending.finish()
        try:
            with store.db.transaction():
                yield writer
                writer.pending.flush_staged()
        except BaseException:
            writer.pending.discard_staged()
            raise
        # The change is safe from here on: what fails now, the next writer finishes.
        with contextlib.suppress(OSError, sqlite3.Error):
            writer.pending.finish()
