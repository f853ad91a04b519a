"""Stamps: hashes that change whenever what the pages show does, and cost the same in any store."""

from __future__ import annotations

from fleet_memory.core.failures import FAILURES
from fleet_memory.core.ids import digest
from fleet_memory.platform.files import signature_on_disk
from fleet_memory.store.store import Store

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


def stamp_of(store: Store) -> str:
    state = store.db.execute(_STATE).fetchone()
    return digest(repr((state, signature_on_disk(store.home.config))))[:16]


def archive_stamp(store: Store) -> str:
    """Return the archive's stamp, which is separate since no cached query depends on it."""
    if not store.home.archive.exists():
        return ""
    try:
        return digest(repr(store.archive().execute(_ARCHIVE).fetchone()))[:8]
    except FAILURES:  # the pages that read it say what is wrong
        return ""
