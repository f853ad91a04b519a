"""`index.db`: a disposable search index that follows the store's revisions."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from fleet_memory.core.files import inode_of
from fleet_memory.core.memory import Place
from fleet_memory.store import database, words
from fleet_memory.store.records import FORGOTTEN, Record

if TYPE_CHECKING:
    from fleet_memory.store.store import Store

T = TypeVar("T")

_VERSION = 1
_BATCH = 500
_SCHEMA = f"""
CREATE TABLE progress (store_id TEXT NOT NULL, sequence INTEGER NOT NULL);
CREATE TABLE entries (number INTEGER PRIMARY KEY, place TEXT NOT NULL, type TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(name, description, body, tokenize = "{words.TOKENIZER}");
PRAGMA user_version = {_VERSION}
"""


class _Outdated(sqlite3.DatabaseError):
    """The file is sound, but was built by another version or for another store."""


class Index:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.home.index if store.persistent else None
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def catch_up(self) -> None:
        self._use(self._catch_up)

    def matches(
        self, terms: list[str], places: Sequence[Place], kind: str | None, limit: int
    ) -> list[tuple[int, float]]:
        """Memory numbers with their BM25 scores, best first."""
        keys = [place.key for place in places]

        def query(connection: sqlite3.Connection) -> list[tuple[int, float]]:
            self._catch_up(connection)
            return connection.execute(
                "SELECT number, -bm25(words, 3, 2, 1) AS score "
                "FROM words CROSS JOIN entries ON number = words.rowid "
                f"WHERE words MATCH ? AND place IN ({database.marks(keys)}) "
                "AND coalesce(type = ?, 1) ORDER BY score DESC LIMIT ?",
                (words.match_any(terms), *keys, kind, limit),
            ).fetchall()

        return self._use(query) if terms else []

    def erase_deleted(self) -> bool:
        """FTS5 keeps deleted words until its segments merge, and the WAL until it is emptied."""

        def erase(connection: sqlite3.Connection) -> bool:
            self._catch_up(connection)
            connection.execute("INSERT INTO words (words) VALUES ('optimize')")
            return database.empty_wal(connection)

        return self._use(erase)

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            return work(self._connected())
        except sqlite3.DatabaseError as error:
            if not isinstance(error, _Outdated) and database.is_busy(error):
                raise
            self.close()
            self._delete()
            return work(self._connected())

    def _connected(self) -> sqlite3.Connection:
        if self._connection and self._inode == self._inode_on_disk():
            return self._connection
        self.close()
        if self._inode_on_disk() is None:
            self._delete()  # a deleted index's WAL must not be taken for the new one's
        connection = self._connection = database.connect(self._path, self._store.patience)
        self._inode = self._inode_on_disk()
        connection.execute("PRAGMA synchronous = NORMAL")
        store_id = self._store.db.get("store_id")
        if not _version(connection):
            database.use_wal(connection, self._store.patience)
            with database.immediate(connection):
                if not _version(connection):
                    database.run_script(connection, _SCHEMA)
                    connection.execute("INSERT INTO progress VALUES (?, 0)", (store_id,))
        if _version(connection) != _VERSION or _progress(connection)[0] != store_id:
            raise _Outdated
        return connection

    def _inode_on_disk(self) -> int | None:
        return inode_of(self._path) if self._path else None

    def _delete(self) -> None:
        for suffix in ("-wal", "-shm", "") if self._path else ():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self._path}{suffix}")

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        records = self._store.records
        while (done := _progress(connection)[1]) != (last := records.last_sequence()):
            if done > last:
                raise _Outdated  # state.db was restored from a backup
            with database.immediate(connection):
                changed = records.changed_since(_progress(connection)[1], _BATCH)
                for record in changed:
                    _replace(connection, record)
                if changed:
                    connection.execute("UPDATE progress SET sequence = ?", (changed[-1].head,))


def _replace(connection: sqlite3.Connection, record: Record) -> None:
    if connection.execute("DELETE FROM entries WHERE number = ?", (record.number,)).rowcount:
        connection.execute("DELETE FROM words WHERE rowid = ?", (record.number,))
    if record.state in FORGOTTEN:
        return
    memory = record.memory
    connection.execute(
        "INSERT INTO entries VALUES (?, ?, ?)", (record.number, memory.place.key, memory.type)
    )
    connection.execute(
        "INSERT INTO words (rowid, name, description, body) VALUES (?, ?, ?, ?)",
        (record.number, *map(words.indexed, (memory.name, memory.description, memory.body))),
    )


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _progress(connection: sqlite3.Connection) -> tuple[str, int]:
    store_id, sequence = connection.execute("SELECT * FROM progress").fetchone()
    return store_id, sequence
