"""What every command shares: `--home`, `--json`, `--yes`, output, questions and exit codes."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from fleet_memory.app.lifecycle import opened
from fleet_memory.cli.groups import Commands as Commands
from fleet_memory.core.errors import (
    FAILURES,
    FleetMemoryError,
    InvalidInput,
    Stopped,
    describe,
    is_damage,
)
from fleet_memory.core.memory import StaleRevision
from fleet_memory.core.records import Reporter
from fleet_memory.core.text import decode, printable
from fleet_memory.platform.home import Home, expand
from fleet_memory.platform.terminal import is_a_terminal, noticing_a_closed_pipe
from fleet_memory.runtime import Runtime

if TYPE_CHECKING:
    from fleet_memory.adapters.manager import Plugins

KEY_BYTES = 16_384
DryRun = Annotated[bool, Option("--dry-run", help="Stop after the preview.")]
_NO_TERMINAL = (
    "This changes files outside fleet-memory's home, and there is no terminal to ask in. "
    "Add --yes to go ahead, or --dry-run to only look."
)
_Home = Annotated[str | None, Option(metavar="DIR", help="Our folder (default: ~/.fleet-memory).")]
_option = functools.partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY, default=False)
_SHARED = [
    _option("home", annotation=_Home, default=None),
    _option("as_json", annotation=Annotated[bool, Option("--json", help="Print JSON.")]),
    _option("yes", annotation=Annotated[bool, Option("--yes", "-y", help="Do not ask.")]),
]

Command = Callable[..., None]


class Invocation:
    def __init__(self, home: str | None, as_json: bool, yes: bool) -> None:
        self._given_home = home
        self.as_json = as_json
        self.yes = yes

    @property
    def home(self) -> Home:
        return Home.locate(self._given_home, os.environ)

    @functools.cached_property
    def plugins(self) -> Plugins:
        from fleet_memory.adapters.manager import Plugins

        return Plugins()

    def runtime(self, **how: bool) -> contextlib.AbstractContextManager[Runtime]:
        """Open the store in the current folder. `how` are the options of `opened`."""
        return opened(self.home, os.environ, Path.cwd(), self.__dict__.get("plugins"), **how)

    def say(self, *lines: str) -> None:
        """Print lines for people to read: to stdout, or to stderr if stdout is kept for JSON."""
        for line in lines:
            print(printable(line), file=sys.stderr if self.as_json else sys.stdout)
        print(end="", flush=True)  # in a pipe too, it must come before the question about it

    def warn(self, *lines: str) -> None:
        for line in lines:
            print(printable(line), file=sys.stderr)

    def result(self, data: Any, lines: Iterable[str] = ()) -> None:
        if self.as_json:
            print(json.dumps(data, indent=2))
        else:
            self.say(*lines)

    @property
    def can_ask(self) -> bool:
        return not self.yes and is_a_terminal(sys.stdin)

    @property
    def is_interactive(self) -> bool:
        """Whether to ask optional questions, which a caller that wants JSON is spared."""
        return self.can_ask and not self.as_json

    def confirm(self, question: str, refusal: str = _NO_TERMINAL) -> None:
        """Ask, unless --yes was given. `refusal` is the error where nobody can be asked."""
        if not (self.yes or self.can_ask):
            raise InvalidInput(refusal)
        if not (self.yes or typer.confirm(question, err=True)):
            raise FleetMemoryError("Nothing was changed.")

    def confirm_loss(self, loss: str, question: str) -> None:
        """Say what a command would remove, and ask."""
        if self.yes or self.can_ask:
            self.say(loss)
        self.confirm(question, f"{loss} Add --yes to go ahead.")

    def confirm_identity(self, doubt: str) -> None:
        """Ask whether a name that we do not know is meant as a future launch's identity."""
        refusal = f"{doubt} If it is the identity of a future launch, add --yes."
        self.confirm(f"{doubt} Is it the identity of a future launch?", refusal)

    @contextlib.contextmanager
    def progress(self) -> Iterator[Reporter]:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress, TaskID

        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        tasks: dict[str, TaskID] = {}
        with Progress(*columns, console=console, disable=not console.is_terminal) as bars:

            def report(work: str, done: int, total: int) -> None:
                if work not in tasks:
                    tasks[work] = bars.add_task(work)
                bars.update(tasks[work], completed=done, total=total)

            yield report

    @contextlib.contextmanager
    def stoppable_progress(self, work: str) -> Iterator[Callable[[int, int], None]]:
        with self.stoppable_report() as report:
            yield functools.partial(report, work)

    @contextlib.contextmanager
    def stoppable_report(self) -> Iterator[Reporter]:
        """Yield a progress callback that raises `Stopped` after a Ctrl-C, so the batch can finish.

        A second Ctrl-C interrupts at once, which is safe too.
        """

        def interrupted(*_: object) -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)

        def progress(work: str, done: int, total: int) -> None:
            report(work, done, total)
            if signal.getsignal(signal.SIGINT) is not interrupted:
                raise Stopped

        with self.progress() as report:
            earlier = signal.signal(signal.SIGINT, interrupted)
            try:
                yield progress
            finally:
                signal.signal(signal.SIGINT, earlier)

    def fail(self, error: Exception) -> None:
        message = describe(error)
        if isinstance(error, StaleRevision):
            message = message.replace(str(error), error.naming("--revision"))
        if not (isinstance(error, FleetMemoryError | FileNotFoundError) or is_damage(error)):
            message += ". Check the disk's space and the permissions, then run the command again."
        if self.as_json:
            report: dict[str, Any] = {"kind": getattr(error, "kind", "failed"), "message": message}
            if isinstance(error, StaleRevision):
                report["current"] = error.current.to_json()
            self.result({"error": report})
        self.warn(f"fleet-memory: {message}")
        raise typer.Exit(1)


def read_input(limit: int) -> str:
    """Return the text on stdin. More than `limit` bytes are refused without being read."""
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise InvalidInput(f"The input is over the limit of {limit:,} bytes.")
    return decode(data)


def command(
    app: Commands, name: str, example: str = "", **settings: Any
) -> Callable[[Command], Command]:
    """Return a decorator that registers a command, whose first parameter is the `Invocation`.

    `example` is what follows the command's name in its help, unless its docstring has an example.
    """

    def register(function: Command) -> Command:
        def run(home: str | None, as_json: bool, yes: bool, **arguments: Any) -> None:
            call = Invocation(home, as_json, yes)
            for key, value in arguments.items():  # a shell leaves the `~` of `--project=~/a`
                arguments[key] = expand(value, os.environ) if isinstance(value, Path) else value
            try:
                with noticing_a_closed_pipe():
                    function(call, **arguments)
                    print(end="", flush=True)  # it is met here, where Typer keeps it quiet
            except BrokenPipeError:
                raise
            except FAILURES as error:
                call.fail(error)

        own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
        run.__signature__ = inspect.Signature(own + _SHARED)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + _SHARED}
        about = app.with_example(inspect.getdoc(function) or "", name, example)
        app.command(name, help=about, **settings)(run)
        return function

    return register


def given_key(key: str) -> str:
    return sys.stdin.readline(KEY_BYTES).strip() if key == "-" else key


def incomplete_note(reason: str) -> list[str]:
    return [f"Incomplete, so more may exist: {reason}."] if reason else []
