"""The memories that the user has made guards. They are this device's, and no part of a memory."""

from collections.abc import Iterable

from fleet_memory.store.database import Database


def guard_patterns(db: Database) -> dict[str, list[str]]:
    """Return the patterns of each guard, by its memory's id."""
    found: dict[str, list[str]] = {}
    for memory_id, pattern in db.execute("SELECT * FROM guards ORDER BY rowid"):
        found.setdefault(memory_id, []).append(pattern)
    return found


def is_guard(db: Database, memory_id: str) -> bool:
    return bool(db.one("SELECT 1 FROM guards WHERE memory_id = ?", (memory_id,)))


def set_guard(db: Database, memory_id: str, patterns: Iterable[str]) -> None:
    """Replace a guard's patterns, within a transaction. With none it is no longer a guard."""
    db.execute("DELETE FROM guards WHERE memory_id = ?", (memory_id,))
    for pattern in patterns:
        db.execute("INSERT OR IGNORE INTO guards VALUES (?, ?)", (memory_id, pattern))
