"""Stamps: values that change when the store or its folders do, and cost the same at any size."""

import contextlib
import sqlite3

from fleet_memory.core.errors import FAILURES
from fleet_memory.core.ids import digest
from fleet_memory.platform.files import signature_on_disk
from fleet_memory.store.folders import stamp_of_folder
from fleet_memory.store.tables import Tables

_STATE = """SELECT
    (SELECT max(sequence) FROM revisions),
    (SELECT group_concat(id) FROM proposals),
    (SELECT count(*) || ' ' || max(rowid) FROM proposed_changes),
    (SELECT count(*) || ' ' || total(dismissed) FROM marks),
    (SELECT group_concat(record) FROM profiles),
    (SELECT group_concat(record) FROM channels),
    (SELECT group_concat(blob) FROM held_arrivals),
    (SELECT group_concat(id || bound_to || excluded) FROM projects),
    (SELECT count(*) FROM withheld_files),
    (SELECT count(*) FROM memories INDEXED BY memories_unusual
        WHERE (state IN ('withheld', 'missing') OR agents != '[]')),
    (SELECT max(started) FROM sessions),
    (SELECT group_concat(value) FROM meta
        WHERE key IN ('wish', 'recent_work', 'model_pause', 'purge_pending'))"""
_ARCHIVE = "SELECT (SELECT max(number) FROM entries), (SELECT total(synced) FROM sources)"


def stamp_of(store: Tables) -> str:
    state = store.db.execute(_STATE).fetchone()
    return digest(repr((state, signature_on_disk(store.home.config))))[:16]


def archive_stamp(store: Tables) -> str:
    """Return the archive's stamp, which is separate since no cached query depends on it."""
    if not store.home.archive.exists():
        return ""
    try:
        return digest(repr(store.archive().execute(_ARCHIVE).fetchone()))[:8]
    except FAILURES:  # the pages that read it say what is wrong
        return ""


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
            query = "INSERT INTO scanned_folders VALUES (?, ?)"
            store.db.connection.executemany(query, stamps.items())
