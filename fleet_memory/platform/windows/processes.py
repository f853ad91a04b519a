"""Looking at processes, and starting our own. psutil is slow to import, so that is done late."""

import sys

assert sys.platform == "win32"

import contextlib
import os
from collections.abc import Mapping, Sequence

_OURS = "at "
"""How our own record of a start time begins. Agents write theirs in other units."""
_SHELLS = ("cmd.exe", "powershell.exe", "pwsh.exe", "bash.exe", "sh.exe")
_OUR_PROGRAMS = ("fleet-memory-launcher.exe", "fleet-memory.exe", "import main; main()")


def is_running(pid: int, start: str = "") -> bool:
    """Return whether a process runs. `start`, from an earlier `start_of`, detects a reused id."""
    import psutil

    if not (0 < pid < 2**31 and psutil.pid_exists(pid)):
        return False
    return not start.startswith(_OURS) or start_of(pid) in (start, "")


def start_of(pid: int) -> str:
    """Return a process's start time, or "" if it is unknown."""
    import psutil

    with contextlib.suppress(psutil.Error, ValueError, OverflowError):
        return f"{_OURS}{psutil.Process(pid).create_time():.3f}"
    return ""


def how_started(pid: int) -> tuple[list[str], bool]:
    """Return a process's arguments. Whether it reads from a terminal is unknown, so it does."""
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        return psutil.Process(pid).cmdline(), True
    return [], True


def ancestors() -> list[int]:
    """Return the ids of the processes that this one descends from, the nearest first."""
    import psutil

    with contextlib.suppress(psutil.Error):
        return [each.pid for each in psutil.Process().parents()]
    return []


def parent_id() -> int:
    import psutil

    return psutil.Process().ppid()  # `os.getppid` needs a function that Wine lacks


def starter_of(pid: int) -> int:
    """Return this process or, past shells and our launchers, the one that had it started.

    No process can become another here, so those all stay. Return 0 if the chain is broken.
    """
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        process: psutil.Process | None = psutil.Process(pid)
        while process:
            name = process.name().lower()
            words = process.cmdline() if name.startswith("python") else [name]
            if name not in _SHELLS and not any(each.endswith(_OUR_PROGRAMS) for each in words):
                return process.pid
            process = process.parent()
    return 0


def base_python() -> list[str]:
    """Return the command of a Python that finds no package until it has run `take_environment`.

    A virtual environment's own python.exe could not be replaced or removed while it runs.
    """
    return [getattr(sys, "_base_executable", sys.executable), "-EPS", "-Xutf8"]


def take_environment() -> str:
    return (
        f"import site, sys; sys.executable = {sys.executable!a}; "
        f"sys.prefix = sys.exec_prefix = {sys.prefix!a}; site.main(); "
    )


def python_running(statements: str) -> list[str]:
    return [*base_python(), "-c", take_environment() + statements]


def end_process(pid: int, by_force: bool) -> None:
    """A process without a window cannot be asked, so it is always by force."""
    import signal

    with contextlib.suppress(OSError):  # it has ended
        os.kill(pid, signal.SIGTERM)


def start_holding(lock: int, command: Sequence[str], env: Mapping[str, str]) -> None:
    """Start a process that outlives this one, and that takes the lock over with `handed_lock`."""
    from subprocess import DEVNULL

    from fleet_memory.platform.windows.programs import start_unattached

    started = start_unattached(command, env=env, stdin=lock, stdout=DEVNULL, stderr=DEVNULL)
    started.returncode = 0  # nobody waits for it


def handed_lock() -> int:
    """Return the lock that we were handed as our input, where our own children would inherit it."""
    lock = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return lock


def close_inherited_files() -> None:
    """A process inherits only those that it is handed."""


def restart_with_input(unread: bytes, command: Sequence[str]) -> None:
    """Have a new process of ours take over. This one stays, to pass on the input."""
    import subprocess
    import threading

    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=sys.stdout, stderr=sys.stderr)

    def pass_on(line: bytes) -> None:
        assert child.stdin
        with contextlib.suppress(OSError), child.stdin as pipe:
            while line:
                pipe.write(line)
                pipe.flush()
                line = sys.stdin.buffer.readline(1 << 20)

    threading.Thread(target=pass_on, args=(unread,), daemon=True).start()
    os._exit(child.wait())
