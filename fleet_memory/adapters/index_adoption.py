"""Carrying an agent's index over on import, so that what it always loaded is still loaded."""

import itertools
from collections.abc import Collection, Mapping
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.index_loader import loaded_entries
from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.note_text import first_line, summary
from fleet_memory.core.records import FORGOTTEN, State
from fleet_memory.store import meta
from fleet_memory.store.change import Action, Change
from fleet_memory.store.index_entries import IndexEntry
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer


def adopt_index(
    store: Store,
    folder: Path,
    entries: Mapping[str, IndexEntry],
    present: Collection[str] | None = None,
) -> None:
    """Record each memory's entry in a folder's index, and pin the facts written in the index.

    `present` are the keys of all the folder's notes. Facts that were removed from the index are
    unpinned.
    """
    with store.writing() as writer:
        stored = store.index_entries
        earlier, adopted, removed = stored.of_folder(str(folder)), {}, []
        for base in store.ledger.for_folder(str(folder)):
            entry, record = entries.get(base.key), store.records.get(base.memory_id)
            if record is None or record.state in FORGOTTEN:
                continue
            memory, known = record.memory, earlier.get(base.memory_id)
            is_edited = memory.content.note_hash != base.memory_hash
            is_writable = record.state is State.LIVE and store.is_fresh(record)
            if entry:
                is_doubtful = known.dropped == digest(entry.line) if known else is_edited
                adopted[memory.id] = entry.without_line() if entry.line and is_doubtful else entry
                if entry.is_section and is_writable:
                    _revise(store, writer, memory, _section_content(store, memory))
            elif known and known.is_section and present is not None and is_writable:
                removed += [memory] if base.key not in present and not is_edited else []
        for memory in (memory for memory in removed if memory.id not in adopted):
            _revise(store, writer, memory, memory.content._replace(pinned=False))
        if adopted != earlier:
            stored.replace(str(folder), adopted.items())


def adopt_earlier_imports(store: Store, sources: Mapping[str, Source]) -> None:
    """Finish the migration to format 2 by reading index entries from the imported folders."""
    for name, path in store.get(meta.INDEXES_TO_ADOPT) or ():
        if name in sources and (index := sources[name].index_file):
            keys = [each.key for each in store.ledger.for_folder(path)]
            sections = {key: IndexEntry(name, 0, True) for key in keys if SECTION_KEY.search(key)}
            adopt_index(store, Path(path), loaded_entries(Path(path), index, name) or sections)
    store.put(meta.INDEXES_TO_ADOPT, None)


def _section_content(store: Store, memory: Memory) -> Content:
    """Return an index section's content, summarised, and pinned unless the user unpinned it."""
    content, history = memory.content, store.records.history(memory.id)
    is_a_first_line = any(content.description == first_line(each.content.body) for each in history)
    is_a_first_line |= content.description.startswith(("```", "~~~"))
    if SECTION_KEY.search(memory.origin) and is_a_first_line:
        content = content._replace(description=summary(content.body) or content.description)
    was_unpinned = any(
        before.content.pinned and not after.content.pinned and after.action != Action.IMPORT
        for before, after in itertools.pairwise(history)
    )
    return content if was_unpinned else content._replace(pinned=True)


def _revise(store: Store, writer: Writer, memory: Memory, content: Content) -> None:
    change = Change(Action.IMPORT, OWNER, memory.scope_ref, content, memory.id, memory.revision)
    try:
        writer.apply(change._replace(author=memory.author, written=memory.updated))
    except (InvalidInput, SecretFound):
        return  # it stays as it is, and `status` lists it as no longer given whole
    for each in store.ledger.for_memory(memory.id):
        if each.memory_hash == memory.content.note_hash != content.note_hash:
            store.ledger.record(each._replace(memory_hash=content.note_hash))
