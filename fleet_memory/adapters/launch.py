"""What an adapter is asked, and answers, when its agent is about to be started."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fleet_memory.adapters.machine import Machine, Profile
from fleet_memory.adapters.wiring import Wiring


@dataclass(frozen=True)
class LaunchRequest:
    machine: Machine
    profile: Profile
    wiring: Wiring
    args: Sequence[str]
    """The user's own. They all stay, in their order."""
    folder: Path
    index: str
    """The session's index, for an agent that no hook can give it to."""
    standalone: bool
    """If so, nothing of ours can be assumed to be in the user's config."""
    has_identity: bool
    files_folder: Path
    """Where the host writes the plan's `files`."""

    @property
    def prompt_file(self) -> str:
        """The name in `files` for memory text, which other users could read in `args`."""
        return f"prompts/{self.wiring.launch_id}.txt"

    def value_of(self, *flags: str) -> str | None:
        """What the user gave last for any of these flags."""
        found = None
        options = self.args[: self.end_of_options]
        for position, word in enumerate(options):
            flag, equals, value = word.partition("=")
            if flag in flags:
                found = value if equals else next(iter(options[position + 1 :]), None)
        return found

    @property
    def end_of_options(self) -> int:
        return self.args.index("--") if "--" in self.args else len(self.args)

    def args_ending_with(self, *words: str) -> list[str]:
        """The user's arguments, with these after their last option."""
        return [*self.args[: self.end_of_options], *words, *self.args[self.end_of_options :]]

    def all_that_needs_config(self) -> list[str]:
        """The limits of an agent that takes nothing of ours by argument."""
        limits = ["the memory server", "hooks", "the instruction note"] if self.standalone else []
        return limits + (["its own identity"] if self.has_identity else [])


@dataclass(frozen=True)
class LaunchPlan:
    args: Sequence[str]
    """All of them: ours and the user's."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to set. They win over the user's."""
    system_prompt: str = ""
    """Our text for the model, which `args` carry or point to unless `limits` say otherwise."""
    limits: Sequence[str] = ()
    """What the agent cannot take at launch, each completing "It cannot take ..."."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Private files that `args` point to, by path under `files_folder`."""
    enforces_access: bool = False
    """Whether `wiring.access` holds for its server and hooks. If not, a limit is refused."""
