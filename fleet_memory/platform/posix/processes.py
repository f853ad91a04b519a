"""Looking at processes, and starting our own."""

from __future__ import annotations

import sys

assert sys.platform != "win32"

import contextlib
import functools
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

SHELL = "/bin/sh"
_ZOMBIE = "ended"
_PS_SECONDS = 5
_HANDED_LOCK = 3


def is_running(pid: int, start: str = "") -> bool:
    """Return whether a process runs. `start`, from an earlier `start_of`, detects a reused id."""
    if not 0 < pid < 2**31:
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        if not isinstance(error, PermissionError):
            return False
    now = start_of(pid)
    is_comparable = now and start[-1:].isdecimal() and start.isdecimal() == now.isdecimal()
    return now != _ZOMBIE and not (is_comparable and now.split() != start.split())


def start_of(pid: int) -> str:
    """Return a process's start time in the system's own format, or "" if it is unknown."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return _ZOMBIE if fields[0] == b"Z" else fields[19].decode()
    except (OSError, IndexError):
        return _start_by_ps(pid, time.monotonic() // _PS_SECONDS)


@functools.lru_cache(maxsize=64)
def _start_by_ps(pid: int, _period: float) -> str:
    state, _, start = _ps(pid, "state", "lstart").partition(" ")
    return _ZOMBIE if state.startswith("Z") else start.strip()


def _ps(pid: int, *columns: str) -> str:
    import subprocess

    options = [word for each in columns for word in ("-o", f"{each}=")]
    command, env = ["/bin/ps", *options, "-p", str(pid)], {"LC_ALL": "C", "TZ": "UTC"}
    try:
        done = subprocess.run(command, env=env, capture_output=True, encoding="utf-8", timeout=2)
        return done.stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


def how_started(pid: int) -> tuple[list[str], bool]:
    """Return a process's arguments, and whether it reads from a terminal; if unknown, it does."""
    try:
        arguments = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
        return arguments, os.readlink(f"/proc/{pid}/fd/0").startswith(("/dev/pts", "/dev/tty"))
    except OSError:
        return _how_started_without_proc(pid)


def _how_started_without_proc(pid: int) -> tuple[list[str], bool]:
    """`ps` would join the arguments with spaces, so that a prompt's words look like flags."""
    try:
        os.kill(pid, 0)
    except OSError:
        return [], True
    import psutil  # slow to import

    try:
        process = psutil.Process(pid)
        return process.cmdline(), process.terminal() is not None
    except (psutil.Error, OSError):
        return [], True


def ancestors() -> list[int]:
    """Return the ids of the processes that this one descends from, the nearest first."""
    found = [os.getppid()]
    while found[-1] > 1 and (parent := _parent_of(found[-1])).isdecimal():
        found.append(int(parent))
    return found


def _parent_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1].decode()
    except OSError:
        return _ps(pid, "ppid").strip()


def parent_id() -> int:
    return os.getppid()


def starter_of(pid: int) -> int:
    """Return the process that had this one started. Here no shell or launcher stays between."""
    return pid


def python_running(statements: str) -> list[str]:
    return [sys.executable, "-EP", "-Xutf8", "-c", statements]


def end_process(pid: int, by_force: bool) -> None:
    import signal

    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL if by_force else signal.SIGTERM)


def start_holding(lock: int, command: Sequence[str], env: Mapping[str, str]) -> None:
    """Start a process that is nobody's child, and that takes the lock over with `handed_lock`."""
    import fcntl

    silence = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
    handed = fcntl.fcntl(lock, fcntl.F_DUPFD_CLOEXEC, _HANDED_LOCK + 1)
    try:
        # The shell exits at once, so the worker holds no pipe of an agent's.
        shell = os.posix_spawn(
            SHELL,
            ["sh", "-c", 'cd /; "$@" &', "sh", *command],
            dict(env),
            file_actions=[(os.POSIX_SPAWN_DUP2, handed, _HANDED_LOCK), *silence],
            setpgroup=0,  # not every build of Python has `setsid` here, so the worker does that
        )
    finally:
        os.close(handed)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(shell, 0)


def handed_lock() -> int:
    """Leave the session of whoever started us, and return the lock that we were handed."""
    with contextlib.suppress(PermissionError):  # it leads a process group already
        os.setsid()
    return _HANDED_LOCK


def close_inherited_files() -> None:
    """Close all but the lock, since an agent waits for as long as we hold a pipe of its own."""
    with contextlib.suppress(OSError):
        os.closerange(_HANDED_LOCK + 1, min(os.sysconf("SC_OPEN_MAX"), 4096))


def restart_with_input(unread: bytes, command: Sequence[str]) -> None:
    """Become a new process of ours under the same id. A child passes on the buffered input."""
    readable, writable = os.pipe()
    if os.fork() == 0:
        try:
            for descriptor in (readable, sys.stdout.fileno(), sys.stderr.fileno()):
                os.close(descriptor)
            with open(writable, "wb") as pipe:
                while unread:
                    pipe.write(unread)
                    pipe.flush()
                    unread = sys.stdin.buffer.readline(1 << 20)
        finally:
            os._exit(0)
    os.dup2(readable, sys.stdin.fileno())
    os.execv(sys.executable, list(command))
