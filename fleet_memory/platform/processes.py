"""Processes: whether one still runs, how to start one of ours, and whether ours is outdated."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from fleet_memory import version

if sys.platform == "win32":
    from fleet_memory.platform.windows import processes as _own
else:
    from fleet_memory.platform.posix import processes as _own

ancestors = _own.ancestors
close_inherited_files = _own.close_inherited_files
handed_lock = _own.handed_lock
how_started = _own.how_started
is_running = _own.is_running
start_holding = _own.start_holding
start_of = _own.start_of
starter_of = _own.starter_of


def our_starter() -> int:
    """Return the id of the program that had this process started, such as a server's agent."""
    return starter_of(_own.parent_id())


def python_command() -> list[str]:
    """Return the command that runs this installation, whatever the cwd and PYTHON* variables."""
    return python_running("from fleet_memory.main import main; main()")


def python_running(statements: str) -> list[str]:
    return _own.python_running(search_path() + statements)


def search_path() -> str:
    """Return statements that restore PYTHONPATH, if that is how this installation was found."""
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if any(Path(entry).resolve() == Path(__file__).parents[2].resolve() for entry in entries):
        return f"import sys; sys.path[:0] = {list(map(os.path.abspath, entries))!r}; "
    return ""


def terminate(find_pid: Callable[[], int | None], grace: float) -> None:
    """Ask a process to end, and after `grace` seconds kill it, until `find_pid` finds none."""
    deadline = time.monotonic() + grace
    while (pid := find_pid()) is not None:
        if pid:
            _own.end_process(pid, by_force=time.monotonic() > deadline)
        time.sleep(0.05)


def restart_with_input(unread: bytes, args: Sequence[str]) -> None:
    """Hand this process's work and its input over to a new one, which has the new code."""
    _own.restart_with_input(unread, [*python_command(), *args])


def restart_in_utf8() -> None:
    """Run this command again in Python's UTF-8 mode. Windows names its files in Unicode anyway."""
    os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


_SETTLING = 3.0
"""Seconds to allow the installer, after the version file changes, to write the other files."""


def _written_at() -> float | None:
    try:
        info = os.stat(version.__file__)
    except OSError:
        return None
    return max(info.st_ctime, info.st_mtime)  # on Windows the first is when it was created


_AS_LOADED = _written_at()


def was_replaced() -> bool:
    written = _written_at()
    if written is None or written == _AS_LOADED:
        return False
    return abs(time.time() - written) > _SETTLING and os.access(sys.executable, os.X_OK)
