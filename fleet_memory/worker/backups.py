"""The worker's database backups, and when they are due."""

from __future__ import annotations

from pathlib import Path

from fleet_memory.core import clock
from fleet_memory.core.errors import REPAIR, Damaged
from fleet_memory.core.text import counted
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.backups import back_up, is_archive_lost, is_backup_due


def due_for_a_backup(runtime: Runtime) -> list[Path]:
    """Return the databases that are due for a backup.

    None is due during a purge, or after a rebuild: a rebuilt database must not push out the backups
    that hold more.
    """
    home, store = runtime.home, runtime.store
    if store.get(meta.PURGE_PENDING) or store.get(meta.REBUILT):
        return []
    periods = {home.state: clock.HOUR} | (
        {} if is_archive_lost(home) else {home.archive: clock.DAY}
    )
    return [path for path, every in periods.items() if is_backup_due(home, path, every)]


def back_up_databases(runtime: Runtime) -> str:
    with locked(runtime.home.lock("purge"), -1):
        damages = {path: back_up(runtime.home, path) for path in due_for_a_backup(runtime)}
    for path, damage in damages.items():
        if damage:
            raise Damaged(f"{path} is damaged: {damage}. {REPAIR}")
    return counted(len(damages), "database")
