"""Checking the databases, keeping a few recent copies of them, and putting one back."""

import contextlib
import os
import sqlite3
from pathlib import Path

from fleet_memory.core import clock
from fleet_memory.core.errors import is_damage
from fleet_memory.core.ids import new_id
from fleet_memory.platform import files
from fleet_memory.platform.home import Home

_KEPT = 3
_SIDE_FILES = ("-wal", "-shm")


def check_integrity(path: Path) -> str:
    """Return what is wrong with a database file, or nothing if it is sound or absent."""
    if not path.exists():
        return ""
    try:
        with _connect(path) as connection:
            verdict = connection.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        if not (is_damage(error) or error.sqlite_errorname == "SQLITE_ERROR"):
            raise
        verdict = str(error)
    return "" if verdict == "ok" else " ".join(verdict.split())


def backups_of(home: Home, database: Path) -> list[Path]:
    """Return a database's backups, newest first by sequence number rather than by clock."""
    return sorted(home.backups.glob(f"{database.stem}-{'[0-9]' * 8}.db"), reverse=True)


def is_archive_lost(home: Home) -> bool:
    """Return whether the backups are of an archive that has since been deleted or emptied."""
    is_gone = not _mtime(home.archive) or _loss_marker_path(home.archive, home).exists()
    return is_gone and bool(backups_of(home, home.archive))


def note_new_archive(home: Home) -> None:
    """Mark a lost archive as lost. Call before creating a new one, so the two are not confused."""
    if is_archive_lost(home):
        _loss_marker_path(home.archive, home).touch(files.PRIVATE_FILE)


def _loss_marker_path(database: Path, home: Home) -> Path:
    return home.backups / f"{database.stem}.lost"


def is_backup_due(home: Home, database: Path, every: float) -> bool:
    written = [_mtime(Path(f"{database}{suffix}")) for suffix in ("", "-wal")]
    last = _mtime(next(iter(backups_of(home, database)), home.backups / "none"))
    has_changed = max(written) > last or last > clock.now()
    return bool(written[0]) and has_changed and not clock.is_recent(last, every)


def back_up(home: Home, database: Path) -> str:
    """Back up a database and prune old backups. The caller must hold the purge lock.

    Return "" on success. If the database is damaged, keep the old backups and describe the damage.
    """
    staged = home.backups / f".{database.name}"
    files.stage(staged, b"")
    try:
        with _connect(database) as connection:
            connection.execute("VACUUM INTO ?", (os.fspath(staged),))
        if damage := check_integrity(staged):
            return damage
        earlier = backups_of(home, database)
        number = int(earlier[0].stem[-8:]) + 1 if earlier else 1
        files.sync_path(staged)
        files.replace(staged, home.backups / f"{database.stem}-{number:08}.db")
        for old in earlier[_KEPT - 1 :]:
            files.unlink(old)
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        return str(error)
    finally:
        staged.unlink(missing_ok=True)
    return ""


def newest_sound_backup(home: Home, database: Path) -> Path | None:
    return next((each for each in backups_of(home, database) if not check_integrity(each)), None)


def replace_database(home: Home, database: Path, backup: Path | None) -> Path:
    """Move a database aside, put `backup` in its place, and return where the old file went.

    With no backup, the next use creates a new database.
    """
    aside, staged = home.backups / f"replaced-{new_id()[:8]}-{database.name}", None
    files.make_folder(home.backups)
    if backup:
        files.stage(staged := files.staged_path(database), b"")
        with _connect(backup) as old, _connect(staged) as new:
            old.backup(new)
            new.execute("PRAGMA journal_mode = WAL")
    for suffix in (*_SIDE_FILES, ""):
        with contextlib.suppress(FileNotFoundError):
            files.replace(f"{database}{suffix}", f"{aside}{suffix}")
    if staged:
        files.replace(staged, database)
    _loss_marker_path(database, home).unlink(missing_ok=True)
    files.sync_path(home.root)
    return aside


def erase_backups(home: Home, database: Path) -> None:
    """Delete every copy of a database, since they hold what a purge has just erased."""
    for file in home.backups.glob(f"*{database.stem}*"):
        files.unlink(file)


def _connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(path, timeout=30, isolation_level=None))


def _mtime(path: Path) -> float:
    with contextlib.suppress(FileNotFoundError):
        info = path.stat()
        return info.st_mtime if info.st_size else 0
    return 0
