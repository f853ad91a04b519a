"""Starting the background worker, and detecting whether it or any session is running.

Both use file locks, which the system drops when their holder dies: the worker holds an exclusive
one, and every session's server holds a shared one on another file.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.platform.files import PRIVATE_FILE
from fleet_memory.platform.home import Home
from fleet_memory.platform.processes import python_command

HANDED_LOCK = 3
"""The file descriptor on which a worker started by `wake_worker` inherits its lock."""


def try_lock(path: Path, mode: int) -> int | None:
    """Take a lock without waiting. Return a descriptor that holds it until closed, or None."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE_FILE)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def worker_is_running(home: Home) -> bool:
    return is_held(home.lock("worker"), fcntl.LOCK_SH)


def sessions_are_open(home: Home) -> bool:
    return is_held(home.lock("sessions"), fcntl.LOCK_EX)


def announce_session(home: Home) -> None:
    """Take the shared lock that signals an open session, until this process exits."""
    if try_lock(home.lock("sessions"), fcntl.LOCK_SH) is None:
        raise BlockingIOError  # the worker is looking just now


def take_worker_lock(home: Home) -> int | None:
    """Take the worker's lock and return its descriptor, or None if a worker holds it.

    Wait for processes that only probe the lock, as they hold it for an instant.
    """
    while (descriptor := try_lock(home.lock("worker"), fcntl.LOCK_EX)) is None:
        if worker_is_running(home):
            return None
    os.ftruncate(descriptor, 0)  # the last worker's process id
    return descriptor


def wake_worker(home: Home, env: Mapping[str, str]) -> None:
    """Start the worker if none is running. It inherits the lock, so counts as running at once."""
    descriptor = take_worker_lock(home)
    if descriptor is None:
        return
    command = [*python_command(), "worker", "run", "--home", str(home.root), "--has-lock"]
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    handed = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, HANDED_LOCK + 1)
    try:
        # The shell exits at once, so the worker is nobody's child and holds no pipe of an agent's.
        shell = os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", 'cd /; "$@" &', "sh", *command],
            dict(env),
            file_actions=[(os.POSIX_SPAWN_DUP2, handed, HANDED_LOCK), *silence],
            setpgroup=0,  # not every build of Python has `setsid` here, so the worker does that
        )
    finally:
        os.close(handed)
        os.close(descriptor)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(shell, 0)


def is_held(path: Path, probe_mode: int) -> bool:
    if not path.exists():
        return False
    descriptor = try_lock(path, probe_mode)
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None
