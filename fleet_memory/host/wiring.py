"""The commands that agents run to reach us.

They start a small launcher in our home, not Python itself. So they name no path of this machine,
stay the same through a reinstall (an agent may tie its trust to the command's text), and do
nothing where fleet-memory is not set up.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fleet_memory
from fleet_memory.core import files
from fleet_memory.core.home import DEFAULT_NAME, LAUNCHER_NAME, Home
from fleet_memory.host.templates import render

SERVER_NAME = "fleetmem"
_PROGRAM_NAME = "fleet-memory"
_SHELL = "/bin/sh"


@dataclass(frozen=True)
class Wiring:
    """What an adapter registers with its agent."""

    agent: str
    note: str
    """The fixed text for the agent's instruction file."""
    prefix: tuple[str, ...]
    options: tuple[str, ...]
    server_name: str = SERVER_NAME

    @property
    def server_command(self) -> str:
        return self.prefix[0]

    @property
    def server_args(self) -> list[str]:
        return [*self.prefix[1:], "mcp", "--agent", self.agent, *self.options]

    def hook_args(self, event: str) -> list[str]:
        return [*self.prefix, "hook", self.agent, event, *self.options]

    def hook_command(self, event: str) -> str:
        """A quoted command line for any shell."""
        return shlex.join(self.hook_args(event))

    def hook_group(self, event: str) -> dict[str, Any]:
        """An item for `hooks.<event>`, in the shape that most agents share."""
        return {"hooks": [{"type": "command", "command": self.hook_command(event), "timeout": 10}]}


def wiring_for(agent: str, home: Home, user_home: Path) -> Wiring:
    if home.root.is_relative_to(user_home):
        relative = home.root.relative_to(user_home)
        launcher = f'"$HOME"/{shlex.quote(f"{relative}/{LAUNCHER_NAME}")}'
        options = () if str(relative) == DEFAULT_NAME else ("--home", f"~/{relative}")
    else:
        launcher, options = shlex.quote(str(home.launcher)), ("--home", str(home.root))
    script = f'f={launcher}; [ ! -r "$f" ] || . "$f"'
    note = render("instruction_note.md.j2", server=SERVER_NAME)
    return Wiring(agent, note, (_SHELL, "-c", script, _PROGRAM_NAME), options)


def runs_us(value: Any) -> bool:
    """Whether a config value holds one of our commands, from whichever machine or home."""
    text = json.dumps(value, default=str)
    return f"/{LAUNCHER_NAME}" in text and _PROGRAM_NAME in text


def python_command() -> list[str]:
    """Runs this very installation, whatever folder and PYTHON* variables an agent passes on."""
    start = "from fleet_memory.main import main; main()"
    installed_in = Path(fleet_memory.__file__).parent.parent
    entries = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    if any(Path(entry).resolve() == installed_in.resolve() for entry in entries):
        start = f"import sys; sys.path[:0] = {list(map(os.path.abspath, entries))!r}; {start}"
    return [sys.executable, "-EP", "-c", start]


def write_launcher(home: Home) -> None:
    script = os.fsencode(render("launcher.sh.j2", command=shlex.join(python_command())))
    if files.read_if_present(home.launcher) != script:
        files.write_atomically(home.launcher, script)
