"""Other processes: whether one still runs, and how to start one of ours."""

from __future__ import annotations

import functools
import os
import sys
import time
from pathlib import Path

_ZOMBIE = "ended"
_PS_SECONDS = 5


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
    import subprocess

    try:
        command = ["/bin/ps", "-o", "state=", "-o", "lstart=", "-p", str(pid)]
        env = {"LC_ALL": "C", "TZ": "UTC"}
        output = subprocess.run(command, env=env, capture_output=True, text=True, timeout=2).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
    state, _, start = output.strip().partition(" ")
    return _ZOMBIE if state.startswith("Z") else start.strip()


def python_command() -> list[str]:
    """Return the command that runs this installation, whatever the cwd and PYTHON* variables."""
    start = "from fleet_memory.main import main; main()"
    installed_in = Path(__file__).parents[2]
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if any(Path(entry).resolve() == installed_in.resolve() for entry in entries):
        start = f"import sys; sys.path[:0] = {list(map(os.path.abspath, entries))!r}; {start}"
    return [sys.executable, "-EP", "-Xutf8", "-c", start]
