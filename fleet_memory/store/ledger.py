"""What transfers leave behind: how each note last matched its memory, and each import's results."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.store.database import Repository

SECTION_KEY = re.compile(r"#[0-9a-f]{12}$")
"""Matches the suffix in a file section's key. It is a hash, so no heading text is stored."""


class TransferBase(NamedTuple):
    key: str
    """The note's path, with `#section` where one file holds several."""
    memory_id: str
    source: str
    folder: str
    source_hash: str
    memory_hash: str
    ours: bool
    """Whether we created the file."""
    ties: str = ""
    """The note's pin and links at the last transfer, serialised."""


class Ledger(Repository):
    """It holds hashes only, never text."""

    def is_empty(self) -> bool:
        return not self._db.one("SELECT 1 FROM ledger")

    def for_key(self, key: str) -> list[TransferBase]:
        return self._select("key", key)

    def for_folder(self, folder: str) -> list[TransferBase]:
        return self._select("folder", folder)

    def for_memory(self, memory_id: str) -> list[TransferBase]:
        return self._select("memory_id", memory_id)

    def record(self, transfer_base: TransferBase) -> None:
        self._db.write("REPLACE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?, ?)", transfer_base)

    def drop(self, transfer_base: TransferBase) -> None:
        query = "DELETE FROM ledger WHERE key = ? AND memory_id = ?"
        self._db.write(query, transfer_base[:2])

    def _select(self, column: str, value: str) -> list[TransferBase]:
        rows = self._db.execute(f"SELECT * FROM ledger WHERE {column} = ?", (value,))
        return [TransferBase._make(row) for row in rows]


ERASED = "(purged)"


class ItemResult(NamedTuple):
    name: str
    status: str
    path: str | None
    detail: str
    id: str | None


class ImportResult(NamedTuple):
    source: str
    at: float
    total: int
    items: list[ItemResult]


class ImportResults(Repository):
    """They are saved with each batch, so that they survive a kill."""

    def begin(self, source: str, total: int) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM import_items WHERE source = ?", (source,))
            row = (source, clock.now(), total)
            self._db.execute("REPLACE INTO import_runs VALUES (?, ?, ?)", row)

    def add(self, source: str, items: Iterable[ItemResult]) -> None:
        query = "INSERT INTO import_items VALUES (?, ?, ?, ?, ?, ?)"
        with self.transaction():
            for item in items:
                self._db.execute(query, (source, *item))

    def correct(self, source: str, item: ItemResult) -> None:
        query = "UPDATE import_items SET status = ?, detail = ? WHERE +source = ? AND memory_id = ?"
        self._db.execute(query, (item.status, item.detail, source, item.id))

    def erase(self, memory_id: str) -> None:
        query = "UPDATE import_items SET name = ?, path = NULL, detail = '' WHERE memory_id = ?"
        self._db.execute(query, (ERASED, memory_id))

    def last(self, source: str | None) -> ImportResult | None:
        query = "SELECT * FROM import_runs WHERE coalesce(source = ?, 1) ORDER BY at DESC"
        if (run := self._db.execute(query, (source,)).fetchone()) is None:
            return None
        query = "SELECT name, status, path, detail, memory_id FROM import_items WHERE source = ?"
        rows = self._db.execute(f"{query} ORDER BY rowid", run[:1])
        return ImportResult(run[0], run[1], run[2], list(map(ItemResult._make, rows)))
