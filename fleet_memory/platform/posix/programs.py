"""Finding and running other programs."""

import sys

assert sys.platform != "win32"

import contextlib
import os
import resource
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory.platform.posix.processes import SHELL

APART: dict[str, Any] = {"start_new_session": True}
"""The arguments of `Popen` for a process that Ctrl-C spares, and that `kill_group` can end."""
ESSENTIAL_VARIABLES: tuple[str, ...] = ()
"""The variables without which programs do not start."""


def find_program(name: str, env: Mapping[str, str]) -> Path | None:
    found = shutil.which(name, path=env.get("PATH", ""))
    return Path(os.path.abspath(found)) if found else None


def git_program(env: Mapping[str, str]) -> str:
    return "git"


def behind_shim(program: Path) -> Path:
    """Return the file that runs when a program that a package manager installed is started."""
    return program.resolve()


def command_for(program: str, args: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the command that gives a program exactly these arguments."""
    return [program, *args]


def in_hook_shell(line: str, windows_shell: str, env: Mapping[str, str]) -> list[str]:
    """Return the command with which an agent runs a hook's line."""
    return [SHELL, "-c", line]


def start_unattached(command: Sequence[str], **how: Any) -> subprocess.Popen[bytes]:
    """Start a process that outlives this one and its terminal, and keeps no folder in use."""
    return subprocess.Popen(command, cwd="/", **APART, **how)


def kill_group(pid: int) -> None:
    """Kill a process that leads a group, with all that it has started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def replace_process(program: str, args: Sequence[str], env: Mapping[str, str]) -> None:
    """Become another program, so that signals, the terminal and the exit code are its own."""
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(program, [program, *args], env)


def run_to_its_end(program: str, args: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a program, outlive the signals that stop it, and return its exit code, as sh does."""
    with subprocess.Popen([program, *args], env=env) as child:

        def pass_on(number: int, _: object) -> None:
            if number != signal.SIGINT or not os.isatty(0):  # a terminal sends that to both of us
                child.send_signal(number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, pass_on)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def allow_open_files(wanted: int) -> None:
    """Raise this process's limit on open files to `wanted`, or as far as it may."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < most:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
