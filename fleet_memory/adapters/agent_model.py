"""An agent's own program as the text model."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.model_complaints import failure_from, is_about_a_limit, seconds_to_reset
from fleet_memory.adapters.text_model import ANSWER_SECONDS, Completion, ModelFailed, TextModel
from fleet_memory.core.errors import describe
from fleet_memory.core.permissions import ACCESS_VARIABLE, Access
from fleet_memory.core.text import json_or_none
from fleet_memory.platform.files import read_pieces
from fleet_memory.platform.home import LAUNCH_VARIABLE
from fleet_memory.platform.programs import APART, command_for, kill_group

_LOOK_EVERY = 0.5
_MOST_RETRIES = 3
_LONGEST_WAIT = 60


@dataclass(frozen=True)
class Printed:
    """What a program has printed."""

    output: str
    errors: str = ""
    code: int = 0
    """Its exit code; 0 while it runs."""

    @property
    def records(self) -> list[dict[str, Any]]:
        """The lines of `output` that are JSON objects."""
        values = map(json_or_none, self.output.split("\n"))
        return [value for value in values if isinstance(value, dict)]


class AgentModel(TextModel):
    """An agent's own program, which answers one prompt each time it is run."""

    program: str
    """The program's name, which is also the `model` setting, alone or as `NAME:MODEL`."""

    def __init__(self, machine: Machine, model: str) -> None:
        self.machine = machine
        self.model = model
        self.choice = [f"--model={model}"] if model else []
        """The arguments that choose the model, if the setting names one."""

    @classmethod
    def named(cls, setting: str, machine: Machine) -> Self | None:
        """Return the model if the setting names this agent."""
        name, _, model = setting.partition(":")
        return cls(machine, model) if name == cls.program else None

    def complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        if prompt.lstrip().startswith(("/", "!")):  # it would be taken for a command
            prompt = f"The text:\n{prompt}"
        with tempfile.TemporaryDirectory(prefix="fleet-memory-", ignore_cleanup_errors=True) as at:
            return self.read(self.ask(instructions, prompt, Path(at).resolve()))

    def ask(self, instructions: str, prompt: str, scratch: Path) -> Printed:
        """`run` the program with no tools, hooks or servers. `scratch` is deleted afterwards."""
        raise NotImplementedError

    def read(self, printed: Printed) -> Completion:
        """Return the answer in what the program printed, or raise its `failure`."""
        raise NotImplementedError

    def retries(self, printed: Printed, scratch: Path) -> Sequence[str]:
        """Return the errors so far after which the program waits and tries again by itself."""
        return ()

    def failure(self, printed: Printed, said: str = "") -> ModelFailed:
        """Return the error for a run with no answer. `said` is the program's own account of it."""
        last_lines = "\n".join(printed.errors.strip().split("\n")[-3:])
        if said := said or last_lines:
            return failure_from(self.program, said)
        return ModelFailed(f"{self.program} gave no answer, and ended with exit {printed.code}.")

    def run(
        self, arguments: Sequence[str], stdin: str, scratch: Path, env: Mapping[str, str]
    ) -> Printed:
        """Run the program in an empty folder below `scratch`, without our memory."""
        if not (program := self.machine.which(self.program)):
            raise ModelFailed(f"`{self.program}` is not on PATH.")
        (folder := scratch / "work").mkdir(exist_ok=True)
        # Some agents take their folder from PWD.
        env = {**env, ACCESS_VARIABLE: Access.NONE, LAUNCH_VARIABLE: "", "PWD": str(folder)}
        with contextlib.ExitStack() as stack:
            given, output, errors = (stack.enter_context(tempfile.TemporaryFile()) for _ in "ioe")
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            streams: dict[str, Any] = {"stdin": given, "stdout": output, "stderr": errors}
            try:
                command = command_for(str(program), arguments, env)
                process = subprocess.Popen(command, env=env, cwd=folder, **APART, **streams)
            except OSError as error:
                raise ModelFailed(f"Cannot run {self.program}: {describe(error)}") from None
            stack.enter_context(process)
            stack.callback(kill_group, process.pid)
            return self._watch(process, output, errors, scratch)

    def _watch(
        self, process: subprocess.Popen[bytes], output: IO[bytes], errors: IO[bytes], scratch: Path
    ) -> Printed:
        """Wait for the program, but not while it sits out a usage limit, as some do for hours."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                code = process.wait(_LOOK_EVERY)
                return Printed(_text_of(output), _text_of(errors), code)
            retries = self.retries(Printed(_text_of(output), _text_of(errors)), scratch)
            limits, is_late = list(filter(is_about_a_limit, retries)), time.monotonic() > deadline
            is_hopeless = len(limits) >= _MOST_RETRIES or is_late
            if limits and (is_hopeless or (seconds_to_reset(limits[-1]) or 0) > _LONGEST_WAIT):
                raise failure_from(self.program, limits[-1])
            if is_late:
                raise ModelFailed(f"{self.program} gave no answer in {ANSWER_SECONDS} s.")


def _text_of(file: IO[bytes]) -> str:
    """Read a file without moving the position at which the program writes."""
    size = os.fstat(file.fileno()).st_size
    return read_pieces(file, size, [0]).decode(errors="replace")
