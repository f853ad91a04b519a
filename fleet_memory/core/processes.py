"""Other processes: whether one still runs, and how to start one of ours."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def is_running(pid: int, start_ticks: str = "") -> bool:
    """`start_ticks` is its start time as Linux counts it, which tells a reused id apart."""
    if not 0 < pid < 2**31:
        return False
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return fields[0] != b"Z" and (
            not start_ticks.isdecimal() or fields[19] == start_ticks.encode()
        )
    except (OSError, IndexError):
        pass
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def python_command() -> list[str]:
    """Runs this very installation, whatever folder and PYTHON* variables an agent passes on."""
    start = "from fleet_memory.main import main; main()"
    installed_in = Path(__file__).parents[2]
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if any(Path(entry).resolve() == installed_in.resolve() for entry in entries):
        start = f"import sys; sys.path[:0] = {list(map(os.path.abspath, entries))!r}; {start}"
    return [sys.executable, "-EP", "-Xutf8", "-c", start]
