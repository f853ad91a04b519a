"""A journal of file writes that are committed in the database but not yet on disk.

A change stages its file, commits, and only then renames. The file's new content is part of the
commit, so the next process after a crash finishes the job and never mistakes the old file for a
hand edit, nor a missing one for a deletion.
"""

import contextlib
import os
import time
from pathlib import Path

from fleet_memory.platform import files
from fleet_memory.store import memory_files
from fleet_memory.store.database import Database
from fleet_memory.store.folders import stamp_of_folder

# File times advance in ticks. Dating our writes back makes an edit in the same tick show.
TICK_NS = 20_000_000


class PendingFiles:
    def __init__(self, db: Database, root: Path) -> None:
        self._db = db
        self._root = root
        self._staged: dict[str, Path] = {}
        self._stamps: dict[str, str] = {}
        """Each folder's stamp before our first write to it."""

    def paths(self) -> list[str]:
        return self._db.column("SELECT path FROM pending_files")

    def holds(self, path: str) -> bool:
        return bool(self._db.one("SELECT 1 FROM pending_files WHERE path = ?", (path,)))

    def write(self, path: str, data: bytes) -> str:
        """Record a pending write and stage its bytes. Return the staged file's signature.

        Staging comes before the commit, so that a full disk fails the whole change.
        """
        self._record_pending(path, data)
        staged = self._staged[path] = files.fresh_staged_path(self._root / path)
        files.stage(staged, data)
        os.utime(staged, ns=(time.time_ns(), time.time_ns() - TICK_NS))
        return files.signature(staged.stat())

    def remove(self, path: str) -> None:
        self._record_pending(path, None)

    def flush_staged(self) -> None:
        """Make the staged files durable. Call it before the commit."""
        files.sync_paths(list(self._staged.values()))

    def finish(self) -> None:
        """Apply all pending writes and removals. One that fails is kept for the next attempt."""
        rows = self._db.execute("SELECT path, replaces, data FROM pending_files").fetchall()
        done = []
        for path, replaces, data in rows:
            with contextlib.suppress(OSError):
                self._carry_out(path, replaces, data)
                done.append(path)
        self.discard_staged()
        for folder in {(self._root / path).parent for path in done}:
            with contextlib.suppress(FileNotFoundError):
                files.sync_path(folder)
        if done:
            with self._db.transaction(durable=False):
                for path in done:
                    self._db.execute("DELETE FROM pending_files WHERE path = ?", (path,))
                for at, before in self._stamps.items():  # our own writes call for no scan
                    query = "UPDATE scanned_folders SET stamp = ? WHERE path = ? AND stamp = ?"
                    self._db.execute(query, (stamp_of_folder(self._root, at), at, before))

    def discard_staged(self) -> None:
        for path in list(self._staged):
            self._unstage(path)

    def _unstage(self, path: str) -> None:
        if staged := self._staged.pop(path, None):
            with contextlib.suppress(OSError):
                staged.unlink()

    def _record_pending(self, path: str, data: bytes | None) -> None:
        folder = f"{os.path.dirname(path)}/"
        self._stamps.setdefault(folder, stamp_of_folder(self._root, folder))
        self._unstage(path)
        query = "INSERT INTO pending_files VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET data = ?3"
        if (replaces := memory_files.hash_on_disk(self._root / path)) == memory_files.IN_USE:
            replaces = self._db.one("SELECT file_hash FROM memories WHERE path = ?", (path,)) or ""
        self._db.execute(query, (path, replaces, data))

    def _carry_out(self, path: str, replaces: str, data: bytes | None) -> None:
        target = self._root / path
        if (on_disk := memory_files.hash_on_disk(target)) == memory_files.IN_USE:
            raise files.FileInUse
        if on_disk not in (replaces, ""):
            return  # already done, or edited by hand since: reconciling adopts that text
        if data is None:
            files.unlink(target, files.GLANCE)
        elif path in self._staged and not target.is_symlink():
            files.replace(self._staged[path], target, files.GLANCE)
            del self._staged[path]
        else:
            files.write_atomically(target, data, files.GLANCE)
