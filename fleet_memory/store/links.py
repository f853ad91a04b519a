"""Links between memories: typed ones, which hold ids, and `[[name]]` ones in a body."""

from __future__ import annotations

from fleet_memory.core.memory import MENTIONS, Memory
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.properties import with_parents
from fleet_memory.store.database import Database


def record_links(db: Database, memory: Memory, is_kept: bool) -> None:
    """Rebuild a memory's rows in `links` on each change, so backlinks need no scan."""
    db.execute("DELETE FROM links WHERE source = ?", (memory.id,))
    mentions = [(MENTIONS, f"name:{name_key(name)}") for name in mentioned_names(memory.body)]
    for relation, target in [*memory.links, *mentions] if is_kept else ():
        db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (memory.id, relation, target))


def record_former_name(db: Database, before: Memory, after: Memory) -> None:
    """Record a renamed memory's old name, so that `[[name]]` mentions still resolve.

    If the memory was purged, and so has no name, delete its former names instead.
    """
    if not after.name:
        db.execute("DELETE FROM former_names WHERE memory_id = ?", (after.id,))
    elif (key := name_key(before.name)) != name_key(after.name):
        db.execute("INSERT OR IGNORE INTO former_names VALUES (?, ?)", (key, after.id))


def record_tags(db: Database, memory: Memory, is_kept: bool) -> None:
    db.execute("DELETE FROM tags WHERE memory_id = ?", (memory.id,))
    for tag in with_parents(memory.tags) if is_kept else ():
        db.execute("INSERT INTO tags VALUES (?, ?)", (memory.id, tag))
