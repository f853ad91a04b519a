"""The contract of an agent's adapter. Every method describes; the host does the writing."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fleet_memory.core.attention import Attention
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.home import expand, user_home
from fleet_memory.core.memory import Memory
from fleet_memory.host.config.edits import FileEdit
from fleet_memory.host.notes.records import NoteStore
from fleet_memory.host.source import Source
from fleet_memory.host.wiring import Wiring


@dataclass(frozen=True)
class Machine:
    """The user's environment. Adapters look here and never at `os.environ`."""

    env: Mapping[str, str]

    @property
    def home(self) -> Path:
        return user_home(self.env)

    def folder(self, variable: str) -> Path | None:
        """The folder that a variable names, if it is set."""
        return expand(self.env[variable], self.env) if self.env.get(variable) else None

    def which(self, program: str) -> Path | None:
        found = shutil.which(program, path=self.env.get("PATH", ""))
        return Path(os.path.abspath(found)) if found else None


@dataclass(frozen=True)
class Profile:
    """One configuration of an agent.

    It is saved, and used later by processes with another environment, so `details` must hold
    whatever else the adapter took from variables.
    """

    root: Path
    user_home: Path
    details: Mapping[str, str] = field(default_factory=dict)


class Agent(Source):
    dialect: Dialect = Dialect()
    writes_back: bool = False
    """Whether `off` writes memories into the agent's own note stores, using `render_note`."""

    def profiles(self, machine: Machine) -> Iterable[Profile]:
        """The configurations in use in this environment; none if the agent is not installed."""
        raise NotImplementedError

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        """Applied in order, so put the edit that turns the agent's own memory off last."""
        return ()

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        """The agent's own memory. `folders` are the working copies that the host knows of."""
        return ()

    def render_note(self, memory: Memory, existing: str | None) -> str:
        """A memory as a native note. `existing` is the text that it replaces."""
        raise NotImplementedError

    def user_memory_file(self, profile: Profile) -> Path | None:
        """A file that we may create and the agent loads in every project."""
        return None

    def remarks(self, profile: Profile) -> Iterable[Attention]:
        """What the user should hear when the agent is switched on."""
        return ()

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        """What defeats our edits, such as a project that turns the agent's memory back on."""
        return ()
