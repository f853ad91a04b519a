"""Starting the background worker, and detecting whether it or any session is running.

Both use file locks, which the system drops when their holder dies: the worker holds an exclusive
one, and every session's server holds a shared one on another file.
"""

import os
import time
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.platform import files
from fleet_memory.platform.files import try_lock
from fleet_memory.platform.home import Home
from fleet_memory.platform.processes import python_command, start_holding, terminate


def worker_is_running(home: Home) -> bool:
    return is_held(home.lock("worker"), is_shared=True)


def sessions_are_open(home: Home) -> bool:
    return is_held(home.lock("sessions"), is_shared=False)


def announce_session(home: Home) -> None:
    """Take the shared lock that signals an open session, until this process exits."""
    if try_lock(home.lock("sessions"), is_shared=True) is None:
        raise BlockingIOError  # the worker is looking just now


def jobs_are_running(home: Home) -> bool:
    return is_held(home.lock("jobs"), is_shared=False)


def announce_job(home: Home) -> int | None:
    """Signal that a job runs in a runner's home, until the returned descriptor is closed."""
    return try_lock(home.lock("jobs"), is_shared=True)


def take_worker_lock(home: Home) -> int | None:
    """Take the worker's lock and return its descriptor, or None if a worker holds it.

    Wait for processes that only probe the lock, as they hold it for an instant.
    """
    while (descriptor := try_lock(home.lock("worker"), is_shared=False)) is None:
        if worker_is_running(home):
            return None
    os.ftruncate(descriptor, 0)  # the last worker's process id
    return descriptor


def wake_worker(home: Home, env: Mapping[str, str]) -> None:
    """Start the worker if none is running. It inherits the lock, so counts as running at once."""
    if (descriptor := take_worker_lock(home)) is None:
        return
    command = [*python_command(), "worker", "run", "--home", str(home.root), "--has-lock"]
    try:
        start_holding(descriptor, command, env)
    finally:
        os.close(descriptor)


def is_held(path: Path, is_shared: bool) -> bool:
    """Return whether a lock of this kind cannot be had."""
    if not path.exists():
        return False
    if (descriptor := try_lock(path, is_shared)) is not None:
        os.close(descriptor)
    return descriptor is None


def stop_worker(home: Home) -> bool:
    """Stop the worker, which is safe at any point. Return False if none was running."""

    def pid() -> int | None:
        # The id in the file is only trusted while the file's lock is held.
        written = files.read_if_present(home.lock("worker")) or b""
        return (int(written) if written.isdigit() else 0) if worker_is_running(home) else None

    was_running = worker_is_running(home)
    terminate(pid, grace=5)
    return was_running


def announce_server(home: Home, about: bytes) -> None:
    """Publish these bytes for as long as this process lives, unless another server has."""
    for _ in range(10):  # whoever only looks holds the lock for an instant
        if (descriptor := try_lock(home.lock("serve"), is_shared=False)) is not None:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, about)
            return
        time.sleep(0.02)


def announced_server(home: Home) -> bytes:
    return home.lock("serve").read_bytes() if is_held(home.lock("serve"), is_shared=True) else b""
