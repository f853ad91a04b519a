"""Starting the background worker, and detecting whether it or any session is running.

Both use file locks, which the system drops when their holder dies: the worker holds an exclusive
one, and every session's server holds a shared one on another file.
"""

import contextlib
import fcntl
import os
import time
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.platform import files
from fleet_memory.platform.files import PRIVATE_FILE
from fleet_memory.platform.home import Home
from fleet_memory.platform.processes import SHELL, python_command, terminate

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


def jobs_are_running(home: Home) -> bool:
    return is_held(home.lock("jobs"), fcntl.LOCK_EX)


def announce_job(home: Home) -> int | None:
    """Signal that a job runs in a runner's home, until the returned descriptor is closed."""
    return try_lock(home.lock("jobs"), fcntl.LOCK_SH)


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
    if (descriptor := take_worker_lock(home)) is None:
        return
    command = [*python_command(), "worker", "run", "--home", str(home.root), "--has-lock"]
    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    handed = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, HANDED_LOCK + 1)
    try:
        # The shell exits at once, so the worker is nobody's child and holds no pipe of an agent's.
        shell = os.posix_spawn(
            SHELL,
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
    if (descriptor := try_lock(path, probe_mode)) is not None:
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


def detach() -> None:
    """Leave the session of whoever started us, so that its end is not ours."""
    with contextlib.suppress(PermissionError):  # it leads a process group already
        os.setsid()


def close_inherited_files() -> None:
    """Close all but the lock, since an agent waits for as long as we hold a pipe of its own."""
    with contextlib.suppress(OSError):
        os.closerange(HANDED_LOCK + 1, min(os.sysconf("SC_OPEN_MAX"), 4096))


def announce_server(home: Home, about: bytes) -> None:
    """Publish these bytes for as long as this process lives, unless another server has."""
    for _ in range(10):  # whoever only looks holds the lock for an instant
        if (descriptor := try_lock(home.lock("serve"), fcntl.LOCK_EX)) is not None:
            os.ftruncate(descriptor, 0)
            os.write(descriptor, about)
            return
        time.sleep(0.02)


def announced_server(home: Home) -> bytes:
    return home.lock("serve").read_bytes() if is_held(home.lock("serve"), fcntl.LOCK_SH) else b""
