"""Locks between processes, which the system drops when their holder dies."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.core.files import PRIVATE_FILE


class LockBusy(StoreUnavailable):
    pass


@contextmanager
def holding(path: Path, patience: float) -> Iterator[None]:
    """Wait `patience` seconds for the lock; a negative one waits for ever."""
    import filelock  # slow to import, and only writers need it

    lock = filelock.FileLock(path, mode=PRIVATE_FILE)
    try:
        lock.acquire(timeout=patience, poll_interval=0.004)
    except filelock.Timeout:
        raise LockBusy(f"Another fleet-memory process holds {path}. Try again shortly.") from None
    try:
        yield
    finally:
        lock.release()
