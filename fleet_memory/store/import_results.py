"""The results of each source's last import. Saved with each batch, so they survive a kill."""

from collections.abc import Iterable
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.store.database import Repository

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
    def begin(self, source: str, total: int) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM import_items WHERE source = ?", (source,))
            self._db.execute(
                "REPLACE INTO import_runs VALUES (?, ?, ?)", (source, clock.now(), total)
            )

    def add(self, source: str, items: Iterable[ItemResult]) -> None:
        with self.transaction():
            for item in items:
                self._db.execute(
                    "INSERT INTO import_items VALUES (?, ?, ?, ?, ?, ?)", (source, *item)
                )

    def correct(self, source: str, item: ItemResult) -> None:
        self._db.execute(
            "UPDATE import_items SET status = ?, detail = ? WHERE +source = ? AND memory_id = ?",
            (item.status, item.detail, source, item.id),
        )

    def erase(self, memory_id: str) -> None:
        self._db.execute(
            "UPDATE import_items SET name = ?, path = NULL, detail = '' WHERE memory_id = ?",
            (ERASED, memory_id),
        )

    def last(self, source: str | None) -> ImportResult | None:
        run = self._db.execute(
            "SELECT * FROM import_runs WHERE coalesce(source = ?, 1) ORDER BY at DESC", (source,)
        ).fetchone()
        if run is None:
            return None
        rows = self._db.execute(
            "SELECT name, status, path, detail, memory_id FROM import_items WHERE source = ? "
            "ORDER BY rowid",
            run[:1],
        )
        return ImportResult(run[0], run[1], run[2], list(map(ItemResult._make, rows)))
