"""Locks between processes, which the system drops when their holder dies."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.platform.files import PRIVATE_FILE

if TYPE_CHECKING:
    from filelock import BaseFileLock

_made: dict[Path, BaseFileLock] = {}
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_made.clear)  # filelock refuses a lock made before a fork


class LockBusy(StoreUnavailable):
    pass


@contextmanager
def locked(path: Path, timeout: float) -> Iterator[None]:
    """Hold a file lock. Raise LockBusy after `timeout` seconds; a negative one waits for ever."""
    import filelock  # slow to import, and only writers need it

    # Making one costs more than taking it. One that this thread holds would be entered again.
    lock = _made.get(path)
    if lock is None or lock.is_locked:
        lock = filelock.FileLock(path, mode=PRIVATE_FILE)
        _made.setdefault(path, lock)
    try:
        lock.acquire(timeout=timeout, poll_interval=0.004)
    except filelock.Timeout:
        raise LockBusy(f"Another fleet-memory process holds {path}. Try again shortly.") from None
    try:
        yield
    finally:
        lock.release()
