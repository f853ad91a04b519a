"""The interface of a text model that a plugin provides."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fleet_memory.adapters.machine import Machine
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.permissions import ACCESS_VARIABLE, Access
from fleet_memory.core.redaction import complaint_in
from fleet_memory.platform.home import LAUNCH_VARIABLE
from fleet_memory.platform.processes import kill_group

ANSWER_SECONDS = 300


class ModelFailed(FleetMemoryError):
    kind = "model"


class RequestRefused(ModelFailed):
    """The provider refused this one request, as for its size. Another request may succeed."""


class Overloaded(ModelFailed):
    """The provider is overloaded, and asks for a wait of `seconds` before a retry."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: int = 0
    """The total of tokens sent and received; 0 if the provider does not say."""
    is_cut: bool = False
    """Whether the answer was cut off at its token limit."""


class TextModel:
    destination: str
    """Who receives the text that is sent, in words for the user."""

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        """Return the model's answer, or raise `ModelFailed`.

        `most_tokens` caps the answer's length, if the provider takes a limit.
        """
        raise NotImplementedError


class AgentModel(TextModel):
    """An agent's own program, which answers one prompt each time it is run."""

    def __init__(self, machine: Machine, model: str) -> None:
        self._machine = machine
        self._choice = [f"--model={model}"] if model else []

    def _find(self, program: str) -> str:
        if found := self._machine.which(program):
            return str(found)
        raise ModelFailed(f"`{program}` is not on PATH.")


def run_once(command: Sequence[str], prompt: str, env: Mapping[str, str]) -> str:
    """Run a program on a prompt, in an empty folder without our memory, and return its output."""
    env = {**env, ACCESS_VARIABLE: Access.NONE, LAUNCH_VARIABLE: ""}
    name, pipe = os.path.basename(command[0]), subprocess.PIPE
    with tempfile.TemporaryDirectory(prefix="fleet-memory-") as folder:
        try:
            process = subprocess.Popen(
                command, env=env, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0
            )
        except OSError as error:
            raise ModelFailed(f"Cannot run {name}: {describe(error)}") from None
        with process:
            try:
                output, errors = process.communicate(prompt.encode(), ANSWER_SECONDS)
            except subprocess.TimeoutExpired:
                raise ModelFailed(f"{name} gave no answer in {ANSWER_SECONDS} s.") from None
            finally:
                kill_group(process.pid)
    if process.returncode:
        said = (output.strip() or errors.strip()).decode(errors="replace").rpartition("\n")[2]
        raise ModelFailed(f"{name} failed with exit {process.returncode}: {complaint_in(said)}")
    return output.decode(errors="replace")
