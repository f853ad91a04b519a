"""`index.db`: a disposable search index that follows the store's revisions."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fleet_memory.core import words
from fleet_memory.core.errors import cannot_write, error_name, is_busy, tolerating
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.properties import values_of, with_lists, with_parents
from fleet_memory.core.quotation import words_of
from fleet_memory.core.records import FORGOTTEN, Filters, Record
from fleet_memory.platform.files import inode_of, is_in_use
from fleet_memory.store import database, meta
from fleet_memory.store.tables import Tables

T = TypeVar("T")

_VERSION = 5
_BATCH = 500
_SMALL_BATCH = 20
_SCHEMA = f"""
CREATE TABLE progress (
    store_id TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    model TEXT NOT NULL,
    generation TEXT NOT NULL
);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY,
    head INTEGER NOT NULL,
    place TEXT NOT NULL,
    type TEXT NOT NULL,
    author TEXT NOT NULL,
    updated REAL NOT NULL,
    tags TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    embedded INTEGER NOT NULL
);
CREATE INDEX entries_by_head ON entries (head);
CREATE INDEX entries_to_embed ON entries (number) WHERE NOT embedded;
CREATE TABLE chunks (
    number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    vector BLOB NOT NULL,
    tokens BLOB NOT NULL,
    PRIMARY KEY (number, position)
);
CREATE TABLE triggers (number INTEGER NOT NULL, pattern TEXT NOT NULL);
CREATE VIRTUAL TABLE words USING fts5(
    name, description, body, cues, tokenize = "{words.TOKENIZER}"
);
PRAGMA user_version = {_VERSION}
"""
FILTER_SQL = (
    "coalesce(type = ?, 1) AND coalesce(author = ?, 1) "
    "AND coalesce(updated >= ?, 1) AND coalesce(updated <= ?, 1) "
    "AND (SELECT wanted IS NULL OR wanted IN (SELECT value FROM json_each(tags)) "
    "FROM (SELECT ? AS wanted))"
)
"""`Filters.admit` as SQL on the index's `entries`. Bind a `Filters` as its parameters."""
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_IOERR_SHORT_READ", "SQLITE_ERROR")


class _Outdated(sqlite3.DatabaseError):
    """The file is sound, but was built by another version or for another store."""


class Index:
    def __init__(self, store: Tables) -> None:
        self._store = store
        self._path = store.home.index if store.persistent else None
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def catch_up(self, deadline: float | None = None) -> bool:
        """Index new revisions. Return False if `deadline`, a `time.monotonic()`, came first."""
        return self.use(lambda connection: self._catch_up(connection, deadline))

    def matches(
        self,
        terms: Sequence[str],
        scope_refs: Sequence[ScopeRef],
        filters: Filters,
        limit: int,
        deadline: float | None = None,
    ) -> dict[int, float]:
        """Return BM25 scores by memory number, best first. Raise TimeoutError at `deadline`."""
        keys = [scope_ref.key for scope_ref in scope_refs]
        narrowing = f"AND {FILTER_SQL}" if filters.narrows else ""
        query = (
            "SELECT number, -bm25(words, 3, 2, 1, 2) AS score "
            "FROM words CROSS JOIN entries ON number = words.rowid "
            f"WHERE words MATCH ? AND place IN ({database.marks(keys)}) {narrowing} "
            "ORDER BY score DESC LIMIT ?"
        )
        values = (words.match_any(terms), *keys, *(filters if narrowing else ()), limit)

        def run(connection: sqlite3.Connection) -> dict[int, float]:
            with database.until(connection, deadline):
                return dict(connection.execute(query, values))

        return self.use(run) if terms else {}

    def postings(
        self, terms: Sequence[str], scope_refs: Sequence[ScopeRef], most: int, in_cues: bool = True
    ) -> dict[str, tuple[list[int], list[int]]]:
        """For each term, the memories that have it, and those with it in name or description.

        Nothing is ranked and no list goes past `most`, so the time does not grow with the store.
        """
        keys = [scope_ref.key for scope_ref in scope_refs]
        query = "SELECT number FROM words CROSS JOIN entries ON number = words.rowid "
        query += f"WHERE words MATCH ? AND place IN ({database.marks(keys)}) LIMIT ?"

        def run(connection: sqlite3.Connection) -> dict[str, tuple[list[int], list[int]]]:
            def having(match: str) -> list[int]:
                return [number for (number,) in connection.execute(query, (match, *keys, most))]

            found = {}
            for term in terms:
                match = words.match_any([term])
                anywhere = having(match if in_cues else f"- cues: {match}")
                is_telling = 0 < len(anywhere) < most
                in_heading = having(f"{{name description}}: {match}") if is_telling else []
                found[term] = (anywhere, in_heading)
            return found

        return self.use(run)

    def refresh(self, numbers: Sequence[int]) -> None:
        """Index memories again, though they have no new revision, and have the worker notice."""

        def run(connection: sqlite3.Connection) -> None:
            self._catch_up(connection, None)
            with database.immediate(connection):
                for record in self._store.records.all_numbered(numbers):
                    _replace(connection, self._store.model_cues.add_to(record))
                connection.execute("UPDATE progress SET generation = ?", (new_id(),))

        if numbers:
            self.use(run)

    def triggers(self, scope_refs: Sequence[ScopeRef]) -> list[tuple[int, str]]:
        """Return each explicit trigger in these scopes, after its memory's number."""
        keys = [scope_ref.key for scope_ref in scope_refs]
        query = "SELECT number, pattern FROM triggers CROSS JOIN entries USING (number) "
        query += f"WHERE place IN ({database.marks(keys)})"
        return self.rows(query, keys)

    def erase_deleted(self) -> bool:
        """Erase deleted words from the index file, and return whether that succeeded.

        FTS5 keeps them until its segments merge, and the WAL until it is emptied.
        """

        def erase(connection: sqlite3.Connection) -> bool:
            if self._store.persistent and (not self._path or isinstance(connection, database.Copy)):
                return False
            self._catch_up(connection, None)
            connection.execute("INSERT INTO words (words) VALUES ('optimize')")
            return database.empty_wal(connection)

        return self.use(erase)

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self.use(lambda connection: connection.execute(query, values).fetchall())

    def use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Return `work(connection)`, retrying on a new index if this is damaged or outdated."""
        try:
            return work(self._connect())
        except sqlite3.DatabaseError as error:
            if cannot_write(error) and self._path:
                self.close()
                self._path = None  # one in memory serves this process
            elif isinstance(error, _Outdated) or error_name(error).startswith(_DAMAGE):
                self.discard()
            else:
                raise
            return work(self._connect())

    def discard(self) -> None:
        """Close and delete the index. It is rebuilt at its next use."""
        self.close()
        try:
            self._delete()
        except OSError as error:
            if not is_in_use(error):
                raise
            self._path = None  # another session has it open, so one in memory serves for now

    def _connect(self) -> sqlite3.Connection:
        if self._connection and self._inode == self._inode_on_disk():
            return self._connection
        self.close()
        if self._inode_on_disk() is None:
            with tolerating(cannot_write):
                self._delete()  # a deleted index's WAL must not be taken for the new one's
        connection = self._connection = database.connect(self._path, self._store.timeout)
        self._inode = self._inode_on_disk()
        connection.execute("PRAGMA synchronous = NORMAL")
        store_id = self._store.db.get(meta.STORE_ID)
        if not _version(connection):
            database.use_wal(connection, self._store.timeout)
            with database.immediate(connection):
                if not _version(connection):
                    database.run_script(connection, _SCHEMA)
                    connection.execute("INSERT INTO progress VALUES (?, 0, '', '')", (store_id,))
        if _version(connection) != _VERSION or _progress(connection)[0] != store_id:
            raise _Outdated
        return connection

    def _inode_on_disk(self) -> int | None:
        return inode_of(self._path) if self._path else None

    def _delete(self) -> None:
        for suffix in ("-wal", "-shm", "") if self._path else ():
            with contextlib.suppress(FileNotFoundError):
                os.unlink(f"{self._path}{suffix}")

    def _catch_up(self, connection: sqlite3.Connection, deadline: float | None) -> bool:
        records = self._store.records
        batch = _BATCH if deadline is None else _SMALL_BATCH
        while (done := _progress(connection)[1]) != (last := records.last_sequence()):
            if done > last:
                raise _Outdated  # state.db was restored from a backup
            if deadline is not None and time.monotonic() > deadline:
                return False
            usual = self._store.timeout
            timeout = usual if deadline is None else deadline - time.monotonic()
            try:
                with database.waiting(connection, timeout, usual), database.immediate(connection):
                    changed = records.changed_since(_progress(connection)[1], batch)
                    for record in changed:
                        _replace(connection, self._store.model_cues.add_to(record))
                    if changed:
                        connection.execute("UPDATE progress SET sequence = ?", (changed[-1].head,))
            except sqlite3.OperationalError as error:
                if deadline is None or not is_busy(error):
                    raise
        return True


def _replace(connection: sqlite3.Connection, record: Record) -> None:
    """Update a memory's entry. A forgotten one's is left empty, telling the worker to drop it."""
    number, memory = record.number, record.memory
    forgotten = record.state in FORGOTTEN
    fingerprint = "" if forgotten else fingerprint_of(memory)
    known = "SELECT fingerprint, embedded FROM entries WHERE number = ?"
    earlier, embedded = connection.execute(known, (number,)).fetchone() or ("", False)
    if earlier != fingerprint:
        embedded = False
        if earlier:
            connection.execute("DELETE FROM words WHERE rowid = ?", (number,))
            connection.execute("DELETE FROM chunks WHERE number = ?", (number,))
            connection.execute("DELETE FROM triggers WHERE number = ?", (number,))
        if not forgotten:
            for pattern in values_of(memory.properties, "triggers"):
                connection.execute("INSERT INTO triggers VALUES (?, ?)", (number, pattern))
            query = (
                "INSERT INTO words (rowid, name, description, body, cues) VALUES (?, ?, ?, ?, ?)"
            )
            connection.execute(query, (number, *map(words.indexed, _searched_texts(memory))))
    tags = json.dumps([] if forgotten else sorted(with_parents(memory.tags)))
    about = ("", "", "") if forgotten else (memory.scope_ref.key, memory.type, memory.author.agent)
    row = (number, record.head, *about, memory.updated, tags, fingerprint, embedded or forgotten)
    connection.execute("REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)


def fingerprint_of(memory: Memory) -> str:
    return memory.content.note_hash[:16]


def _searched_texts(memory: Memory) -> tuple[str, str, str, str]:
    """Return the name, description, body and cues to index.

    The title and aliases are added to the name, the tags to the description, and all properties
    but the cues to the body.
    """
    description, body = words_of(memory.description), words_of(memory.body)
    if not memory.properties:
        return memory.name, description, body, ""
    front = FrontMatter(memory.properties)
    without_cues = memory._replace(properties=with_lists(memory.properties, {"cues": []}))
    return (
        " ".join([memory.name, front.text("title"), front.text("aliases")]),
        " ".join([description, *memory.tags]),
        f"{body}\n{without_cues.properties_line}",
        " ".join(values_of(memory.properties, "cues")),
    )


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _progress(connection: sqlite3.Connection) -> tuple[str, int]:
    store_id, sequence = connection.execute("SELECT store_id, sequence FROM progress").fetchone()
    return store_id, sequence
