"""The layout of the private folder that holds all of fleet-memory's data."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet_memory.core import paths
from fleet_memory.core.errors import InvalidInput
from fleet_memory.platform.files import make_folder, make_private

HOME_VARIABLE = "FLEET_MEMORY_HOME"
LAUNCH_VARIABLE = "FLEET_MEMORY_LAUNCH"
DEFAULT_NAME = ".fleet-memory"
LAUNCHER_NAME = "launcher.sh"
WINDOWS_LAUNCHER_NAME = "fleet-memory-launcher.exe"
HOME_VARIABLES = ("USERPROFILE", "HOME") if sys.platform == "win32" else ("HOME",)
"""The variables that name the user's home. On Windows, agents ignore the HOME that git has."""
TEMP_VARIABLES = ("TEMP", "TMP") if sys.platform == "win32" else ("TMPDIR",)


def named_user_home(env: Mapping[str, str]) -> str:
    """Return the user's home as the variables have it, or ""."""
    return next(filter(None, map(env.get, HOME_VARIABLES)), "")


def user_home(env: Mapping[str, str]) -> Path:
    if not (named := named_user_home(env)):
        step = "Set it to the folder that holds the agents' configs."
        raise InvalidInput(f"{HOME_VARIABLES[0]} is not set. {step}")
    return absolute(named)


def absolute(path: str) -> Path:
    return Path(os.path.abspath(paths.slashed(path) if sys.platform == "win32" else path))


def is_from_home(path: str) -> bool:
    return path == "~" or path.startswith(("~/", f"~{os.sep}"))


def is_full_path(path: str) -> bool:
    """Return whether a path that a user or a config gives needs no folder to start from."""
    return (is_from_home(path) or os.path.isabs(path)) and "\0" not in path


def full_path(path: str, home: Path) -> Path | None:
    """Return where a path leads if it is absolute or begins with `~`, and else None."""
    return (
        (home / path[2:] if is_from_home(path) else absolute(path)) if is_full_path(path) else None
    )


def expand(path: str | os.PathLike[str], env: Mapping[str, str]) -> Path:
    """Return an absolute path, expanding `~` from `env`, not this process's environment."""
    text = os.fspath(path)
    return absolute(f"{user_home(env)}{text[1:]}" if is_from_home(text) else text)


def session_folder(told: Iterable[str], starts_in_project: bool, env: Mapping[str, str]) -> str:
    """Return a session's folder: the first absolute path that we were told.

    Fall back to the working directory. Return "" if that is the root, the user's home or a dot
    folder in it, and the agent does not always start in the project.
    """
    if found := next(filter(os.path.isabs, map(paths.slashed, told)), ""):
        return os.path.normpath(found) if paths.is_windows(found) else found
    here, home = Path.cwd(), Path(os.path.realpath(named_user_home(env) or "/"))
    is_hidden = here.is_relative_to(home) and str(here.relative_to(home)).startswith(".")
    return "" if (here == here.parent or is_hidden) and not starts_in_project else str(here)


class Home:
    def __init__(self, root: Path, user_home: Path | None = None) -> None:
        self.root = root
        self.user_home = user_home
        self.memories = root / "memories"
        self.state = root / "state.db"
        self.index = root / "index.db"
        self.archive = root / "archive.db"
        self.switch_record = root / "switch.json"
        self.launches = root / "launch"
        self.backups = root / "backups"
        self.snapshots = root / "snapshots"
        self.mirrors = root / "mirrors"
        self.relay = root / "relay"
        self.keys = root / "keys"
        self.hub = root / "hub.git"
        self.socket = root / "worker.sock"
        self.log = root / "log" / "fleet-memory.log"
        self.config = root / "config.toml"
        self.libraries = root / "libraries"
        self.launcher = root / LAUNCHER_NAME
        self.hook_script = root / "hook.py"

    @classmethod
    def locate(cls, given: str | os.PathLike[str] | None, env: Mapping[str, str]) -> Home:
        root = expand(given or env.get(HOME_VARIABLE) or f"~/{DEFAULT_NAME}", env)
        return cls(root, user_home(env) if named_user_home(env) else None)

    @property
    def is_in_use(self) -> bool:
        """Whether a store exists here, even if `state.db` is lost: opening it rebuilds that."""
        return self.state.exists() or self.switch_record.exists()

    def lock(self, name: str) -> Path:
        return self.root / f"{name}.lock"

    def create(self) -> None:
        make_folder(self.root)
        make_private(self.root)


def spare_installation(given: str | None) -> None:
    """Have this process keep no installer from replacing a file, as on Windows it would."""
    if sys.platform == "win32" and named_user_home(os.environ):
        from fleet_memory.platform.libraries import load_copies

        if (home := Home.locate(given, os.environ)).is_in_use:
            load_copies(home.libraries)
