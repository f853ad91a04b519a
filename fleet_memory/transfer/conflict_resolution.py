"""Finding and resolving import conflicts. A choice updates the ledger; transfers do the rest."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters.notes.records import Note, NoteStore
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import NAME_CHARACTERS
from fleet_memory.core.memory import Author, Memory, Scope
from fleet_memory.core.records import FORGOTTEN, State
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.transfer.bundle_import import importer_of
from fleet_memory.transfer.comparison import agreed
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import Item, Plan


def keep_ours(store: Store, source: str, folder: Path, item: Item) -> None:
    """Keep the memory. Mark the note as seen, so the next write-back replaces or removes it."""
    memory, note = _memory(item), item.note
    if note and note.problem:
        raise InvalidInput(f"{note.path} is never changed as it is: {note.problem} Mend it first.")
    with store.transaction():
        if item.transfer_base:
            store.ledger.drop(item.transfer_base)
        forgotten = _state(store, memory) in FORGOTTEN
        if note and forgotten:
            store.tombstones.add(memory.id, memory.scope_ref, [note.key], [note.content])
        if note and not (forgotten and note.section is not None):  # the user's own lines stay
            transfer_base = agreed(note, memory, source, folder, _is_ours(item))
            store.ledger.record(transfer_base._replace(memory_hash=""))


def take_theirs(store: Store, source: str, folder: Path, item: Item) -> None:
    """Make the memory follow the note, or its deletion. Our text stays in the memory's history."""
    memory, note = _memory(item), item.note
    state = _state(store, memory)
    # A note that only took a forgotten one's place is no reason to bring that one's history back.
    if note and (state is State.PURGED or (state is State.TRASHED and not item.transfer_base)):
        return _as_new_memory(store, source, folder, item, note)
    with store.writing() as writer:
        action, content = Action.FORGET, memory.content
        if note:
            action = Action.RESTORE if state is State.TRASHED else Action.SAVE
            content = content.with_note(_usable(note).content)._replace(
                name=memory.name, properties=note.content.properties or memory.properties
            )
        change = Change(action, OWNER, memory.scope_ref, content, memory.id, memory.revision)
        memory = writer.apply(change._replace(author=Author(source)))
        if item.transfer_base:
            store.ledger.drop(item.transfer_base)
        if note:
            store.ledger.record(agreed(note, memory, source, folder, _is_ours(item)))
    return None


def keep_both(store: Store, source: str, folder: Path, item: Item) -> None:
    """Save the note as a second memory. If one side is gone, keep the other."""
    if item.note is None:
        keep_ours(store, source, folder, item)
    elif _state(store, _memory(item)) in FORGOTTEN:
        take_theirs(store, source, folder, item)
    else:
        _as_new_memory(store, source, folder, item, item.note)


def _as_new_memory(store: Store, source: str, folder: Path, item: Item, note: Note) -> None:
    scope_ref, name = _memory(item).scope_ref, _usable(note).content.name
    stem = name[: NAME_CHARACTERS - len(source) - 10]
    numbered = (f"{stem} ({source} {number})" for number in itertools.count(2))
    with store.writing() as writer:
        names = itertools.chain([name, f"{stem} ({source})"], numbered)
        content = note.content._replace(
            name=next(free for free in names if not store.records.named(free, scope_ref))
        )
        change = Change(
            Action.SAVE, OWNER, scope_ref, content, origin=note.key, author=Author(source)
        )
        twin = writer.apply(change)
        if item.transfer_base:
            store.ledger.drop(item.transfer_base)
        store.ledger.record(agreed(note, twin, source, folder, _is_ours(item)))


def _memory(item: Item) -> Memory:
    if item.memory is None:
        raise InvalidInput(f"{item.name!r} is not in conflict with a memory.")
    return item.memory


def _state(store: Store, memory: Memory) -> State:
    record = store.records.get(memory.id)
    return record.state if record else State.PURGED


def _usable(note: Note) -> Note:
    if note.problem:
        raise InvalidInput(f"{note.path} cannot be taken: {note.problem}")
    return note


def _is_ours(item: Item) -> bool:
    return bool(item.transfer_base and item.transfer_base.ours)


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
            notes = NoteStore(
                Path(folder),
                Path(working_copy) if working_copy else None,
                Scope(scope),
                user_home=runtime.machine.home,
            )
            yield importer_of(runtime.store, source, [notes])
