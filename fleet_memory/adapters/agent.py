"""The contract of an agent's adapter. Every method describes; the host does the writing."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fleet_memory.adapters.launch import LaunchPlan, LaunchRequest
from fleet_memory.adapters.machine import Machine, Profile
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.adapters.source import Source
from fleet_memory.adapters.transcripts import Transcripts
from fleet_memory.adapters.wiring import Wiring
from fleet_memory.configedit.edits import FileEdit
from fleet_memory.core.attention import Attention
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.memory import Subagent

Moment = Literal["on", "status", "off"]


@dataclass(frozen=True)
class LiveSession:
    pid: int
    started: float


class Agent(Source):
    program: str
    """The command that starts it."""
    dialect: Dialect = Dialect()
    transcripts: Transcripts | None = None
    """Without them its conversations are not kept, and nothing tells what a session has read."""
    writes_back: bool = False
    """Whether `off` writes memories into the agent's own note stores, using `render_note`."""
    passed_variables: tuple[str, ...] | None = None
    """The only variables that reach its servers and hooks; None if all do."""
    prompt_characters: int = 8_000
    """The most that the index may take of a launch's system prompt."""
    chat_key_variable: str | None = None
    """Set if `run --server URL` can chat with it: the variable that may hold the server's key."""

    @property
    def is_guarded(self) -> bool:
        return bool(self.transcripts and self.transcripts.gives_evidence)

    def profile(self, machine: Machine) -> Profile:
        """The configuration that the agent would use in this environment, present or not."""
        raise NotImplementedError

    def find_program(self, machine: Machine) -> Path | None:
        return machine.which(self.program)

    def is_installed(self, machine: Machine) -> bool:
        return os.path.isdir(self.profile(machine).root) or bool(self.find_program(machine))

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        """Applied in order, so put the edit that turns the agent's own memory off last."""
        return ()

    def config_variables(self, folder: Path) -> Mapping[str, str]:
        """The placeholders that the agent fills in a server's arguments, for a session there."""
        return {}

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        """How to start the agent with our memory. Asked while the switch is on, or for a limit."""
        return LaunchPlan(request.args, limits=request.all_that_needs_config())

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        """Its own memory, as the switch imports it. `folders` are the known working copies.

        What should come in only by `import` belongs in `find_stores`.
        """
        return ()

    def leftovers(self, profile: Profile) -> Iterable[tuple[Path, tuple[str, ...]]]:
        """The keys that it has added about our entries, each with one of the files that we edit.

        `off` takes them out too.
        """
        return ()

    def subagent(self, profile: Profile, folder: Path, kind: str) -> Subagent:
        """Describe the subagents of this type, as a session in `folder` starts them."""
        return Subagent(self.name, kind)

    def subagent_stores(self, profile: Profile, folder: Path) -> Iterable[NoteStore]:
        """The stores of the subagents that a session in `folder` can start. A hook asks this."""
        return ()

    def watched_folders(self, profile: Profile) -> Iterable[Path]:
        """Where new note stores may appear."""
        return ()

    def live_sessions(self, profile: Profile) -> Iterable[LiveSession]:
        """Its running sessions. Those older than `on` get a final import when they are over."""
        return ()

    def user_memory_file(self, profile: Profile) -> Path | None:
        """A file that we may create and the agent loads in every project."""
        return None

    def remarks(self, profile: Profile, moment: Moment) -> Iterable[Attention]:
        """What the user should hear from `on`, from `status` while on, or from `off`."""
        return ()

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        """What defeats our edits: an override, or a config that the agent would reject."""
        return ()
