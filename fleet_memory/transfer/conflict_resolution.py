"""Finding and resolving import conflicts. A choice updates the ledger; transfers do the rest."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import NAME_CHARACTERS
from fleet_memory.core.memory import Author, Content, Memory, Scope
from fleet_memory.core.records import FORGOTTEN, State
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.change import Action, Change
from fleet_memory.store.ledger import TransferBase
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.transfer.bundle_import import importer_of
from fleet_memory.transfer.comparison import transfer_base_of
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import Item, Plan


class NoteConflict:
    """The ways to settle a conflict between a memory and a note in a source's folder."""

    def __init__(self, store: Store, source: str, folder: Path, item: Item) -> None:
        if item.memory is None:
            raise InvalidInput(f"{item.name!r} is not in conflict with a memory.")
        self._store, self._source, self._folder = store, source, folder
        self._memory, self._note, self._base = item.memory, item.note, item.transfer_base

    def keep_ours(self) -> None:
        """Keep the memory. Mark the note as seen, so the next write-back replaces or removes it."""
        store, memory, note = self._store, self._memory, self._note
        if note and note.problem:
            message = f"{note.path} is never changed as it is: {note.problem} Mend it first."
            raise InvalidInput(message)
        with store.transaction():
            self._drop_base()
            forgotten = self._state() in FORGOTTEN
            if note and forgotten:
                store.tombstones.add(memory.id, memory.scope_ref, [note.key], [note.content])
            if note and not (forgotten and note.section is not None):  # the user's own lines stay
                store.ledger.record(self._new_base(note, memory)._replace(memory_hash=""))

    def take_theirs(self) -> None:
        """Make the memory follow the note, or its deletion. Our text stays in its history."""
        memory, note, state = self._memory, self._note, self._state()
        # A note that only took a forgotten one's place is no reason to bring its history back.
        if note and (state is State.PURGED or (state is State.TRASHED and not self._base)):
            self._save_as_new(note)
            return
        with self._store.writing() as writer:
            action, content = Action.FORGET, memory.content
            if note:
                action = Action.RESTORE if state is State.TRASHED else Action.SAVE
                theirs = _usable_content(note)
                content = content.with_note(theirs)._replace(name=memory.name)
                content = content._replace(properties=theirs.properties or memory.properties)
            change = Change(action, OWNER, memory.scope_ref, content, memory.id, memory.revision)
            memory = writer.apply(change._replace(author=Author(self._source)))
            self._drop_base()
            if note:
                self._store.ledger.record(self._new_base(note, memory))

    def keep_both(self) -> None:
        """Save the note as a second memory. If one side is gone, keep the other."""
        if self._note is None:
            self.keep_ours()
        elif self._state() in FORGOTTEN:
            self.take_theirs()
        else:
            self._save_as_new(self._note)

    def _save_as_new(self, note: Note) -> None:
        store, source = self._store, self._source
        scope_ref, content = self._memory.scope_ref, _usable_content(note)
        stem = content.name[: NAME_CHARACTERS - len(source) - 10]
        numbered = (f"{stem} ({source} {number})" for number in itertools.count(2))
        names = itertools.chain([content.name, f"{stem} ({source})"], numbered)
        with store.writing() as writer:
            name = next(free for free in names if not store.records.named(free, scope_ref))
            change = Change(Action.SAVE, OWNER, scope_ref, content._replace(name=name))
            twin = writer.apply(change._replace(origin=note.key, author=Author(source)))
            self._drop_base()
            store.ledger.record(self._new_base(note, twin))

    def _state(self) -> State:
        record = self._store.records.get(self._memory.id)
        return record.state if record else State.PURGED

    def _drop_base(self) -> None:
        if self._base:
            self._store.ledger.drop(self._base)

    def _new_base(self, note: Note, memory: Memory) -> TransferBase:
        is_ours = bool(self._base and self._base.ours)
        return transfer_base_of(note, memory, self._source, self._folder, is_ours)


def _usable_content(note: Note) -> Content:
    if note.problem:
        raise InvalidInput(f"{note.path} cannot be taken: {note.problem}")
    return note.content


def remember(runtime: Runtime, importer: Importer, plan: Plan, is_whole: bool) -> None:
    """Record which stores have conflicts. Clear one only if the plan covered all of it."""
    troubled = {f.folder for f in plan.folders if any(i.needs_a_decision for i in f.items)}
    with runtime.store.transaction():
        remembered = runtime.store.get(meta.CONFLICTED_IMPORTS)
        for notes in importer.note_stores:
            entry = [plan.source, str(notes.folder), str(notes.working_copy or ""), notes.scope]
            if notes.folder.resolve() in troubled:
                remembered[str(entry)] = entry
            elif is_whole:
                remembered.pop(str(entry), None)
        runtime.store.put(meta.CONFLICTED_IMPORTS, remembered)


def remembered_importers(runtime: Runtime) -> Iterator[Importer]:
    for name, folder, working_copy, scope in runtime.store.get(meta.CONFLICTED_IMPORTS).values():
        if source := runtime.plugins.sources.get(name):
            root = Path(working_copy) if working_copy else None
            notes = NoteStore(Path(folder), root, Scope(scope), user_home=runtime.machine.home)
            yield importer_of(runtime.store, source, [notes])
