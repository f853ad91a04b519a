"""Erasing forgotten text for good, from everything that was derived from it."""

from __future__ import annotations

import contextlib
import shutil
import sqlite3

from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.locks import holding
from fleet_memory.store.archive import erase_deleted
from fleet_memory.store.caller import Caller
from fleet_memory.store.change import Action, Change
from fleet_memory.store.conversations import Conversations
from fleet_memory.store.database import empty_wal
from fleet_memory.store.store import Store
from fleet_memory.transfer.snapshots import Snapshots

TRASH_DAYS = 30


def finish_purges(store: Store) -> bool:
    """Purge what has been in the trash long enough. False while any purge is still pending."""
    with contextlib.suppress(FleetMemoryError, OSError, sqlite3.Error):
        _expire_trash(store)
        if store.db.get("purge_pending"):
            # A command and the worker take turns: side by side, each is in the other's way.
            with holding(store.home.lock("purge"), store.patience):
                _erase_traces(store)
    return not store.db.get("purge_pending")


def _erase_traces(store: Store) -> None:
    if not (pending := store.db.get("purge_pending")):
        return
    _erase_forgotten_conversations(store)
    Snapshots(store).erase_purged()
    _erase_mirrors(store)
    for file in store.home.relay.glob("*"):  # parts of an index that no hook came for
        file.unlink(missing_ok=True)
    if (
        store.index.erase_deleted()
        and erase_deleted(store.archive())
        and empty_wal(store.db.connection)
    ):
        with store.db.transaction():
            if store.db.get("purge_pending") == pending:  # else another one has begun
                store.db.put("purge_pending", None)


def _expire_trash(store: Store) -> None:
    deadline = clock.now() - TRASH_DAYS * clock.DAY
    if store.records.trashed_before(deadline):
        with store.writing() as writer:
            for record in store.records.trashed_before(deadline):
                memory = record.memory
                writer.apply(
                    Change(Action.EXPIRE, Caller(), memory.place, memory.content, memory.id)
                )


def _erase_mirrors(store: Store) -> None:
    """They hold old commits. The next sync fetches the remote's latest one alone."""
    if store.home.mirrors.exists():
        with holding(store.home.lock("sync"), 0):
            shutil.rmtree(store.home.mirrors)


def _erase_forgotten_conversations(store: Store) -> None:
    conversations = Conversations(store.archive())
    ids = list(filter(conversations.get, store.db.column("SELECT id FROM forgotten_conversations")))
    if ids:
        with conversations.db.transaction():
            conversations.delete(ids)
