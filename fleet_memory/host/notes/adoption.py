"""Keeping what an agent always loaded just as present after its notes are imported."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from fleet_memory.core.errors import InvalidInput, SecretFound
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.note_text import first_line, summary
from fleet_memory.host.notes.index_loading import loaded_entries
from fleet_memory.host.source import Source
from fleet_memory.store.caller import Caller
from fleet_memory.store.change import Action, Change
from fleet_memory.store.index_entries import TO_ADOPT, IndexEntries, IndexEntry
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.records import FORGOTTEN, State
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer


def adopt_index(store: Store, folder: Path, entries: Mapping[str, IndexEntry]) -> None:
    """Record what a folder's index said of each memory, and pin the facts that it held itself."""
    with store.writing() as writer:
        stored = IndexEntries(store.db)
        earlier, adopted = stored.of_folder(str(folder)), {}
        for agreement in store.ledger.for_folder(str(folder)):
            entry, record = entries.get(agreement.key), store.records.get(agreement.memory_id)
            if entry is None or record is None or record.state in FORGOTTEN:
                continue
            memory = record.memory
            if memory.content.note_hash != agreement.memory_hash:
                # It was changed here, so a hint that the change dropped must not return.
                entry = entry._replace(line=earlier[memory.id].line if memory.id in earlier else "")
            adopted[memory.id] = entry
            if entry.is_section and record.state is State.LIVE and store.is_fresh(record):
                _revise(store, writer, memory)
        if adopted != earlier:
            stored.replace(str(folder), adopted.items())


def adopt_earlier_imports(store: Store, sources: Mapping[str, Source]) -> None:
    """Finish the migration to format 2, whose entries come from files outside the home."""
    for name, path in store.db.get(TO_ADOPT) or ():
        if name in sources and (index := sources[name].index_file):
            keys = [each.key for each in store.ledger.for_folder(path)]
            sections = {key: IndexEntry(name, 0, True) for key in keys if SECTION_KEY.search(key)}
            adopt_index(store, Path(path), loaded_entries(Path(path), index, name) or sections)
    store.db.put(TO_ADOPT, None)


def _as_adopted(store: Store, memory: Memory) -> Content:
    """Return a section's memory as pinned, unless the user has unpinned it, and summarised."""
    content, earlier = memory.content, [each.content for each in store.records.history(memory.id)]
    is_a_first_line = any(content.description == first_line(each.body) for each in earlier)
    if SECTION_KEY.search(memory.origin) and is_a_first_line:
        content = content._replace(description=summary(content.body) or content.description)
    return content if any(each.pinned for each in earlier) else content._replace(pinned=True)


def _revise(store: Store, writer: Writer, memory: Memory) -> None:
    content = _as_adopted(store, memory)
    change = Change(Action.IMPORT, Caller(), memory.place, content, memory.id, memory.revision)
    try:
        writer.apply(change._replace(author=memory.author, written=memory.updated))
    except (InvalidInput, SecretFound):
        return  # it stays as it is, and `status` lists it as no longer given whole
    for each in store.ledger.for_memory(memory.id):
        if each.memory_hash == memory.content.note_hash != content.note_hash:
            store.ledger.record(each._replace(memory_hash=content.note_hash))
