"""The request that an adapter gets before its agent is launched, and the plan it returns."""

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
    """The user's own arguments. The plan must keep them all, in order."""
    folder: Path
    index: str
    """The text of the session's index, for an agent that cannot get it from a hook."""
    standalone: bool
    """Whether the launch must work without any of our entries in the user's config."""
    has_identity: bool
    files_folder: Path
    """Where the host writes the plan's `files`."""
    must_be_known: bool = False
    """Whether its server and hooks must learn of the launch, for its thread or its brief."""

    @property
    def prompt_file(self) -> str:
        """The `files` key for memory text, which other users could read if it were in `args`."""
        return f"prompts/{self.wiring.launch_id}.txt"

    def value_of(self, *flags: str) -> str | None:
        """Return the last value that the user gave for any of these flags, or None."""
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
        """Return the user's arguments with `words` added at the end, but before any `--`."""
        return [*self.args[: self.end_of_options], *words, *self.args[self.end_of_options :]]

    def all_that_needs_config(self) -> list[str]:
        """Return the `limits` of an agent that accepts none of our setup as arguments."""
        limits = ["the memory server", "hooks", "the instruction note"] if self.standalone else []
        limits += ["a thread or a brief"] if self.must_be_known else []
        return limits + (["its own identity"] if self.has_identity else [])


@dataclass(frozen=True)
class LaunchPlan:
    args: Sequence[str]
    """The full argument list: ours and the user's."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables to set. They win over the user's."""
    system_prompt: str = ""
    """Our text for the model, which `args` carry or point to unless `limits` say otherwise."""
    limits: Sequence[str] = ()
    """What the agent cannot be given at launch. Each item completes "It cannot take ..."."""
    files: Mapping[str, str] = field(default_factory=dict)
    """The contents of private files that `args` refer to, by path under `files_folder`."""
    enforces_access: bool = False
    """Whether its server and hooks obey `wiring.access`. If not, a limited launch is refused."""
