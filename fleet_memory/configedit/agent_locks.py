"""Taking the lock that an agent takes when it rewrites its own config."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator

from fleet_memory.configedit.edits import AgentLock
from fleet_memory.platform.files import lock_open_file
from fleet_memory.platform.locks import LockBusy
from fleet_memory.store.meta import Key
from fleet_memory.store.store import Store

_TIMEOUT = 15.0
_STALE_AFTER = 10.0
# An agent holds its lock for milliseconds, so after a crash of ours there is no need to wait long.
_STALE_AFTER_OUR_CRASH = 0.3


@contextlib.contextmanager
def agent_lock(lock: AgentLock | None, store: Store) -> Iterator[None]:
    if lock is None or not os.access(lock.path.parent, os.W_OK):
        yield
    elif lock.kind == "mkdir":
        with _folder_lock(lock, store):
            yield
    elif lock.path.exists():
        with lock.path.open("rb") as file:
            _wait(lock, lambda: lock_open_file(file.fileno()))
            yield
    else:  # the agent has never written the file, and a lock file of ours would be litter
        yield


@contextlib.contextmanager
def _folder_lock(lock: AgentLock, store: Store) -> Iterator[None]:
    marker = Key(f"holding:{lock.path}", False)
    stale_after = _STALE_AFTER_OUR_CRASH if store.get(marker) else _STALE_AFTER

    def take() -> None:
        with contextlib.suppress(FileNotFoundError):
            if abs(time.time() - lock.path.stat().st_mtime) > stale_after:
                lock.path.rmdir()
        lock.path.mkdir()

    store.put(marker, True)
    try:
        _wait(lock, take)
    except LockBusy:
        store.put(marker, False)
        raise
    try:
        yield
    finally:
        lock.path.rmdir()
        store.put(marker, False)


def _wait(lock: AgentLock, take: Callable[[], None]) -> None:
    deadline = time.monotonic() + _TIMEOUT
    while True:
        try:
            return take()
        except (FileExistsError, BlockingIOError):
            if time.monotonic() > deadline:
                raise LockBusy(f"The agent is holding {lock.path}. Try again shortly.") from None
            time.sleep(0.02)
