"""Detecting that the home was moved or copied, and updating the stored paths to match."""

import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.ids import digest
from fleet_memory.core.text import storable
from fleet_memory.platform import files
from fleet_memory.store import meta
from fleet_memory.store.database import Database
from fleet_memory.store.meta import Key
from fleet_memory.store.tables import Tables

_KEPT_VISITS = 10
_PATHS = {
    "ledger": ("key", "folder"),
    "index_entries": ("folder",),
    "memories": ("origin",),
    "sessions": ("folder", "transcript"),
    "unhooked_sessions": ("folder",),
    "profiles": ("root",),
    "config_undo": ("path",),
}
_PATHS_IN_THE_ARCHIVE: dict[str, tuple[str, ...]] = {
    "conversations": ("folder",),
    "sources": ("location",),
    "visits": ("folder",),
    "edits": ("root",),
}

Moving = Callable[[str], str]


def follow_location(store: Tables) -> None:
    home, db = store.home, store.db
    if home.user_home is None:
        return
    here = {"root": storable(home.root), "inode": files.inode_of(home.root)}
    if here.items() <= db.get(meta.LOCATION).items():
        return
    with db.transaction():
        before = db.get(meta.LOCATION)
        homes = [storable(home.user_home), storable(os.path.realpath(home.user_home))]
        if before and _moved_with_user_home(before, str(here["root"]), homes[0]):
            _relocate(store, _moving(dict(zip(before["homes"], homes, strict=True))))
        visits, identity = before.get("visits", []), _identity(home.root)
        # One folder that is mounted in two places, or renamed, is no copy.
        if before.get("inode") != here["inode"] and visits[-1:] != [identity]:
            if identity in visits:
                db.put(meta.COPIED_BACK, True)
            visits = [*visits[-_KEPT_VISITS:], identity]
        db.put(meta.LOCATION, here | {"homes": homes, "visits": visits})


def _identity(root: Path) -> str:
    from fleet_memory.platform.machine_id import machine_id  # only a new or moved home asks

    return digest(machine_id() + os.fsencode(root))[:12]


def _moved_with_user_home(before: dict[str, Any], root: str, user_home: str) -> bool:
    """Return whether our home is at the same relative path under a different user home."""
    inside = before["root"].removeprefix(before["homes"][0] + os.sep)
    return user_home != before["homes"][0] and root == f"{user_home}{os.sep}{inside}"


def _moving(prefixes: dict[str, str]) -> Moving:
    def moved(text: str) -> str:
        """Replace the old prefix in `text`, which is a path or `name:path`."""
        for old, new in prefixes.items():
            name, found, rest = text.partition(old)
            if found and name[-1:] in ("", ":") and "/" not in name and rest[:1] in f"/{os.sep}":
                return name + new + rest
        return text

    return moved


def _relocate(store: Tables, moved: Moving) -> None:
    db = store.db
    store.projects.relocate(moved)
    _move_columns(db, _PATHS, moved)
    for table, rewrite in (("profiles", _each_path), ("config_undo", _undo_record)):
        for number, record in db.execute(f"SELECT rowid, record FROM {table}").fetchall():
            rewritten = json.dumps(rewrite(json.loads(record), moved))
            db.execute(f"UPDATE {table} SET record = ? WHERE rowid = ?", (rewritten, number))
    keys: list[Key[Any]] = [meta.LOGGED_SINCE, meta.CONSOLE_FOLDER, meta.INDEXES_TO_ADOPT]
    for key in keys:
        if saved := db.get(key):
            db.put(key, _each_path(saved, moved))
    db.put(meta.MOVED, True)
    with tolerating(is_damage), contextlib.suppress(OSError), store.archive().transaction():
        _move_columns(store.archive(), _PATHS_IN_THE_ARCHIVE, moved)


def _move_columns(db: Database, columns: dict[str, tuple[str, ...]], moved: Moving) -> None:
    db.connection.create_function("moved", 1, moved)
    for table, names in columns.items():
        db.execute(f"UPDATE OR REPLACE {table} SET {', '.join(f'{n} = moved({n})' for n in names)}")


def _each_path(value: Any, moved: Moving) -> Any:
    if isinstance(value, dict):
        return {moved(key): _each_path(inner, moved) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_path(inner, moved) for inner in value]
    return moved(value) if isinstance(value, str) else value


def _undo_record(record: dict[str, Any], moved: Moving) -> dict[str, Any]:
    """Return an undo record with its paths moved. Saved config text is left unchanged."""
    paths = {key: record[key] for key in ("target", "owners", "made_folders", "lock")}
    previous = record["previous"] and _undo_record(json.loads(record["previous"]), moved)
    return record | dict(_each_path(paths, moved), previous=previous and json.dumps(previous))
