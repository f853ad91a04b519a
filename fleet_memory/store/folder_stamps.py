"""A quick test for added, removed or replaced memory files, by the times of their folders."""

import contextlib
import sqlite3

from fleet_memory.store.folders import stamp_of_folder
from fleet_memory.store.tables import Tables

_SMALL_STORE = 300
"""Up to so many revisions, looking at every file costs less than a millisecond or two."""


def is_small(store: Tables) -> bool:
    return store.records.last_sequence() <= _SMALL_STORE


def may_have_changed(store: Tables) -> bool:
    """Return whether a scan is due. An edit in place shows only when its memory is read."""
    if is_small(store) or store.db.one("SELECT 1 FROM pending_files"):
        return True
    known = store.db.execute("SELECT * FROM scanned_folders").fetchall()
    return not known or any(stamp_of_folder(store.home.memories, at) != seen for at, seen in known)


def note_scan(store: Tables, stamps: dict[str, str]) -> None:
    if not is_small(store) and dict(store.db.execute("SELECT * FROM scanned_folders")) != stamps:
        with contextlib.suppress(sqlite3.Error), store.db.best_effort():  # or it is scanned again
            store.db.execute("DELETE FROM scanned_folders")
            store.db.connection.executemany(
                "INSERT INTO scanned_folders VALUES (?, ?)", stamps.items()
            )
