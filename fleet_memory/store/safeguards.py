"""Files that mirror critical state, such as tombstones, so it survives the loss of `state.db`.

Triggers count the changes to the mirrored tables. The file is rewritten after each commit that
changed them, and a database that is new, or behind its file, loads the file's rows.
"""

import contextlib
import json
import sqlite3
from pathlib import Path
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.errors import StoreUnavailable, is_busy, tolerating
from fleet_memory.core.ids import new_id
from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.store import meta
from fleet_memory.store.database import Database, marks
from fleet_memory.store.schema import SAFEGUARDED

_FORMAT = 1
_Saved = dict[str, Any] | None


def path_of(home: Home, name: str) -> Path:
    """Return a safeguard file's path. That of the memories lies among them, to be copied along."""
    return home.memories / "safeguards.json" if name == "memories" else home.switch_record


class Safeguards:
    def __init__(self, db: Database, home: Home) -> None:
        self._db = db
        self._home = home
        self._is_following = False

    def check(self) -> None:
        """Load what the files have and the database lacks, and flag a file that is outdated."""
        rows = self._db.execute("SELECT name, file_stat FROM safeguards").fetchall()
        for name, known in rows:
            path = path_of(self._home, name)
            if (signature := files.signature_on_disk(path) or "") == known:
                continue
            if self._has_news(name, saved := _read(path)):
                with self._db.transaction():
                    self._adopt(name, (signature, saved))
            else:  # most likely its writer is about to commit, and no reader need wait for that
                with tolerating(is_busy), self._db.best_effort():
                    self._adopt(name, (signature, saved))

    def follow(self) -> None:
        """Rewrite the outdated files. On failure, the next commit or process tries again."""
        behind = "SELECT name FROM safeguards WHERE changes != mirrored"
        if self._is_following:
            return
        self._is_following = True
        try:
            with contextlib.suppress(OSError, sqlite3.Error):
                if self._db.one(behind):
                    with self._db.transaction(durable=False):
                        for name in self._db.column(behind):
                            self._adopt(name)
                            self._write(name)
        finally:
            self._is_following = False

    def _state(self, name: str) -> tuple[str, int, str]:
        query = "SELECT lineage, changes, file_stat FROM safeguards WHERE name = ?"
        lineage, changes, file_stat = self._db.execute(query, (name,)).fetchone()
        return lineage, changes, file_stat

    def _has_news(self, name: str, saved: _Saved) -> bool:
        lineage, changes, _ = self._state(name)
        return bool(saved and (saved["lineage"] != lineage or saved["changes"] > changes))

    def _write(self, name: str) -> None:
        (tables, keys), (lineage, changes, _) = SAFEGUARDED[name], self._state(name)
        rows = {table: self._db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
        query = f"SELECT * FROM meta WHERE key IN ({marks(keys)})"
        rows["meta"] = self._db.execute(query, keys).fetchall()
        saved = {"format": _FORMAT, "lineage": lineage, "changes": changes, "tables": rows}
        files.write_atomically(path := path_of(self._home, name), json.dumps(saved).encode())
        query = "UPDATE safeguards SET mirrored = changes, file_stat = ? WHERE name = ?"
        self._db.execute(query, (files.signature_on_disk(path) or "", name))

    def _adopt(self, name: str, seen: tuple[str, _Saved] | None = None) -> None:
        """`seen` is the file's signature and data, if it was read before the lock was taken."""
        (lineage, changes, known), path = self._state(name), path_of(self._home, name)
        if (signature := files.signature_on_disk(path) or "") == known:
            return  # another process was writing it
        saved = seen[1] if seen and seen[0] == signature else _read(path)
        if saved and self._has_news(name, saved):
            if name == "switch" and not changes:
                self._db.put(meta.REBUILT, clock.now())
            self._take(name, saved["tables"], is_newer=saved["lineage"] == lineage)
            lineage = lineage if changes else saved["lineage"]
            changes = max(changes, saved["changes"])
        query = "UPDATE safeguards SET lineage = ?, changes = ?, mirrored = -1, file_stat = ?"
        self._db.execute(f"{query} WHERE name = ?", (lineage, changes + 1, signature, name))

    def _take(self, name: str, saved: dict[str, list[list[Any]]], is_newer: bool) -> None:
        """Load a file's rows: in place of ours if `is_newer`, else (another home's) added."""
        tables, keys = SAFEGUARDED[name]
        for table in tables:
            if is_newer:
                self._db.execute(f"DELETE FROM {table}")
            for row in saved.get(table, ()):
                self._db.execute(f"REPLACE INTO {table} VALUES ({marks(row)})", row)
        for key, value in saved.get("meta", ()):
            if key in keys:
                self._db.execute("REPLACE INTO meta VALUES (?, ?)", (key, value))
        if name == "switch":
            self._rejoin(self._db.get(meta.REMOTES))
        self._db.put(meta.BEHIND, new_id())

    def _rejoin(self, remotes: dict[str, str]) -> None:
        joined = self._db.execute("SELECT id, json_extract(record, '$.url') FROM channels")
        for id_, _ in set(joined) - remotes.items():
            self._db.execute("DELETE FROM channels WHERE id = ?", (id_,))
        for id_, url in remotes.items():
            record = json.dumps({"id": id_, "url": url})
            self._db.execute("INSERT OR IGNORE INTO channels VALUES (?, ?)", (id_, record))


def _read(path: Path) -> _Saved:
    """Return a safeguard file's data, or None if it is missing or damaged and needs rewriting."""
    try:
        saved: dict[str, Any] = json.loads(files.read_if_present(path) or b"")
        if saved["format"] > _FORMAT:
            raise StoreUnavailable(f"{path} is from a newer fleet-memory. Upgrade fleet-memory.")
    except (ValueError, LookupError, TypeError):
        return None
    return saved
