"""The user's environment: its variables, the agents' profiles and the working copies."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fleet_memory.platform.home import expand, user_home
from fleet_memory.platform.programs import find_program

_DEPTH = 4
_NEVER_PROJECTS = {"node_modules", "__pycache__", "venv"}


@dataclass(frozen=True)
class Machine:
    """The user's environment. Adapters look here and never at `os.environ`."""

    env: Mapping[str, str]

    @property
    def home(self) -> Path:
        return user_home(self.env)

    def folder(self, variable: str) -> Path | None:
        """Return the folder that an environment variable names, or None if it is unset."""
        return expand(self.env[variable], self.env) if self.env.get(variable) else None

    def which(self, program: str) -> Path | None:
        return find_program(program, self.env)


@dataclass(frozen=True)
class Profile:
    """One configuration of an agent.

    It is saved, and used later by processes with another environment, so `details` must hold
    whatever else the adapter took from variables.
    """

    root: Path
    user_home: Path
    details: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Profile":
        return cls(Path(saved["root"]), Path(saved["user_home"]), saved["details"])

    @property
    def transcript_root(self) -> Path:
        """Where transcripts are looked for: the detail `transcripts`, else the root."""
        return Path(self.details.get("transcripts") or self.root)

    @property
    def is_out_of_reach(self) -> bool:
        """Whether the disk that should hold the profile is absent, as in a stopped workspace."""
        inside_home = self.root.is_relative_to(self.user_home)
        return not os.path.isdir(self.user_home if inside_home else self.root.parent)


def find_working_copies(roots: Iterable[Path]) -> list[Path]:
    """Return the repositories and the plain folders above them, as agents may start in either."""
    found = (folder for root in roots if os.path.isdir(root) for folder in _walk(root, 0))
    return list(dict.fromkeys(Path(os.path.realpath(folder)) for folder in found))


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    if depth == _DEPTH or (depth and os.path.exists(folder / ".git")):
        return
    try:
        names = sorted(entry.name for entry in os.scandir(folder) if _is_a_folder(entry))
    except OSError:
        return
    for name in names:
        if not name.startswith(".") and name not in _NEVER_PROJECTS:
            yield from _walk(folder / name, depth + 1)


def _is_a_folder(entry: os.DirEntry[str]) -> bool:
    """Return whether an entry is a folder, with a `stat` only for links. A link loop is not."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
