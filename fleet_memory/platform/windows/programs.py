"""Finding and running other programs."""

import sys

assert sys.platform == "win32"

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory.core.errors import InvalidInput

_HIDDEN = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
"""It gets a console that nobody sees. With none at all, each of its children would open one."""
APART: dict[str, Any] = {"creationflags": _HIDDEN}
"""The arguments of `Popen` for a process that Ctrl-C spares, and that `kill_group` can end."""
ESSENTIAL_VARIABLES: tuple[str, ...] = ("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT")
"""The variables without which programs do not start."""
_BATCH_FILES = (".cmd", ".bat")
_SHIMS_TARGET = re.compile(r'"%~?dp0%?\\([^"]+)"\s+%\*')
"""How npm, pnpm and Yarn end the batch files that they put on PATH."""
_LONGEST_COMMAND = 32_766


def find_program(name: str, env: Mapping[str, str]) -> Path | None:
    """Look only on PATH. The system would first look in the current folder, which is a clone."""
    endings = ("",) if Path(name).suffix.lower() == ".exe" else (".exe", ".com", *_BATCH_FILES)
    folders = (Path(each.strip('"')) for each in env.get("PATH", "").split(os.pathsep))
    found = (at / f"{name}{end}" for at in folders if at.is_absolute() for end in endings)
    return next(filter(os.path.isfile, found), None)


def git_program(env: Mapping[str, str]) -> str:
    if found := find_program("git.exe", env):
        return str(found)
    raise FileNotFoundError(2, "It is not on PATH", "git")


def behind_shim(program: Path) -> Path:
    """Return the file that runs when a program that a package manager installed is started."""
    with contextlib.suppress(OSError):
        is_a_batch = program.suffix.lower() in _BATCH_FILES
        if is_a_batch and (found := _SHIMS_TARGET.search(program.read_text("utf-8", "replace"))):
            program = program.parent / found[1]
    return program.resolve()


def command_for(program: str, args: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """Return the command that gives a program exactly these arguments.

    A batch file cannot: cmd would cut them at a line's end, and run what follows a `&`.
    """
    command = [program, *args]
    if program.lower().endswith(_BATCH_FILES):
        target = behind_shim(Path(program))
        node = find_program("node.exe", {"PATH": f"{Path(program).parent};{env.get('PATH', '')}"})
        if target.suffix.lower() == ".exe":
            command = [str(target), *args]
        elif node and target.suffix.lower() in ("", ".js", ".mjs", ".cjs"):
            command = [str(node), str(target), *args]
        elif any(re.search(r'["%!^&|<>\r\n]', each) for each in args):
            raise InvalidInput(
                f"{program} is a batch file, which would change its arguments. "
                "Put the program that it starts on PATH."
            )
    if len(subprocess.list2cmdline(command)) > _LONGEST_COMMAND:
        raise InvalidInput(f"Windows allows a command only {_LONGEST_COMMAND:,} characters.")
    return command


def in_hook_shell(line: str, windows_shell: str, env: Mapping[str, str]) -> list[str]:
    """Return the command with which an agent runs a hook's line."""
    system = Path(os.environ["SYSTEMROOT"], "System32")
    if windows_shell == "cmd":
        return [str(system / "cmd.exe"), "/d", "/s", "/c", line]
    newer = find_program("pwsh.exe", env) or find_program("pwsh.exe", os.environ)
    shell = newer or system / "WindowsPowerShell/v1.0/powershell.exe"
    return [str(shell), "-NoProfile", "-NonInteractive", "-Command", line]


def start_unattached(command: Sequence[str], **how: Any) -> subprocess.Popen[bytes]:
    """Start a process that outlives this one and its terminal, and keeps no folder in use."""
    essentials = {name: os.environ[name] for name in ESSENTIAL_VARIABLES if name in os.environ}
    how |= {"cwd": os.environ["SYSTEMROOT"], "env": essentials | dict(how["env"])}
    try:  # an agent ends all that is in its job
        flags = _HIDDEN | subprocess.CREATE_BREAKAWAY_FROM_JOB
        return subprocess.Popen(command, creationflags=flags, **how)
    except PermissionError:  # the job lets nothing go
        return subprocess.Popen(command, creationflags=_HIDDEN, **how)


def kill_group(pid: int) -> None:
    """Kill a process, with all that it has started."""
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in [leader := psutil.Process(pid), *leader.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def replace_process(program: str, args: Sequence[str], env: Mapping[str, str]) -> None:
    """Give a program the terminal, and exit with its code. No process can become another here."""
    sys.exit(run_to_its_end(program, args, env))


def run_to_its_end(program: str, args: Sequence[str], env: Mapping[str, str]) -> int:
    """Run a program, outlive the keys that stop it, and return its exit code."""
    program = program if os.path.dirname(program) else str(find_program(program, env) or program)
    for number in (signal.SIGINT, signal.SIGBREAK):  # a console sends those to both of us
        signal.signal(number, lambda *_: None)
    code = subprocess.call(command_for(program, args, env), env=env)
    return code - 2**32 * (code >= 2**31)  # Python exits only with a signed one


def allow_open_files(wanted: int) -> None:
    """Sockets count against no limit here."""
