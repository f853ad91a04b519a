"""Where a session's work stands, from what its tools did."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.capture.turns import Turn
from fleet_memory.core import shell_text
from fleet_memory.core.command_errors import was_refused
from fleet_memory.core.command_shapes import calls_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.recall.frame import GUARD_STOPPED

_TURNS_OF_A_FAILURE = 2
"""A failure that the user has twice talked past is not what the work is stuck on."""
_LONGEST_COMMAND = 4_000


class Failure(NamedTuple):
    command: str
    output: str
    has_edits_after: bool = False
    was_retried: bool = False
    """Whether it ran again in a line that hid its exit code, as `| tail` does."""


class WorkProgress:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self.plan, self.plan_is_old = "", False
        self.todos: list[said.Todo] = []
        self.failed: set[str] = set()
        """The ids of the calls that failed."""
        self.refused: set[str] = set()
        """Those among them that were kept from running."""
        self._failures: list[Failure] = []
        self._edits: list[said.Edited] = []
        self._commands: dict[str, str] = {}
        self._call, self._is_a_script = "", False
        for age, turn in zip(range(len(turns), 0, -1), turns, strict=True):
            self._set_plan(turn.plan)
            for step in turn.happenings:
                self._take(step, is_recent=age <= _TURNS_OF_A_FAILURE)
            self.plan_is_old |= age > 1 and turn.has_edits and turn.is_answered

    @property
    def files(self) -> list[str]:
        """The changed files, the latest first."""
        paths = (edit.path for edit in reversed(self._edits) if edit.call not in self.failed)
        return list(dict.fromkeys(paths))

    @property
    def failure(self) -> Failure | None:
        """The last recent failure of a command, unless that has worked since."""
        return self._failures[-1] if self._failures else None

    def _set_plan(self, text: str) -> None:
        self.plan, self.plan_is_old = (text, False) if text else (self.plan, self.plan_is_old)

    def _take(self, step: object, is_recent: bool) -> None:
        match step:
            case said.ToolUse():
                self._call, self._is_a_script = step.result_id or step.id, False
            case said.Ran() if is_recent:
                line = re.sub(r"(?s)^\S*sh -l?c '?(.*?)'?$", r"\1", step.command[:_LONGEST_COMMAND])
                self._commands[step.call or self._call] = line
                self._is_a_script |= not step.call
            case said.ToolResult() if step.failed:
                self.failed.add(step.id)
                if step.id != self._call and step.id in self._commands and self._is_a_script:
                    self.failed.add(self._call)  # which may itself end as a success
                if GUARD_STOPPED in step.output or was_refused(step.output):
                    self.refused.add(step.id)
                else:
                    self._fail(self._commands.get(step.id, ""), step.output)
            case said.ToolResult() if step.id not in self.failed and not step.is_running:
                self._succeed(self._commands.get(step.id, ""))
            case said.Edited():
                self._edits.append(step)
                self._failures = [each._replace(has_edits_after=True) for each in self._failures]
            case said.Planned():
                self._set_plan(step.text)
                self.todos = list(step.todos)
            case said.Todo():
                self._update(step)

    def _fail(self, command: str, output: str) -> None:
        if command and not _call_of(command).only_reads:  # a fruitless look leaves nothing to mend
            self._failures.append(Failure(command, output))

    def _succeed(self, command: str) -> None:
        if not (command and self._failures):
            return
        worked = _runs(command)
        if any(words[:2] == ["git", "commit"] for words in worked):  # the work was found good
            self._failures = []
        sure = _runs_that_passed(command)
        last = self.failure
        if last and not last.has_edits_after and _programs(sure) == _programs(_runs(last.command)):
            self._failures.pop()  # the call was wrong, and was tried another way
        self._failures = [
            each._replace(was_retried=True) if _covers(worked, each.command) else each
            for each in self._failures
            if not _covers(sure, each.command)
        ]

    def _update(self, todo: said.Todo) -> None:
        # An item gets its id only with the result of the call that made it.
        keys = (each.id or each.text for each in self.todos)
        same = (at for at, key in enumerate(keys) if todo.id and key in (todo.id, todo.text))
        if (at := next(same, None)) is None:
            self.todos += [todo] if todo.text else []
        elif todo.status == "deleted":
            del self.todos[at]
        else:
            old = self.todos[at]
            self.todos[at] = said.Todo(todo.text or old.text, todo.status or old.status, todo.id)


def _call_of(command: str) -> ToolCall:
    return ToolCall.of_command(command, "/", "/")


def _runs(command: str) -> list[list[str]]:
    """Return the words of a line's commands, but for those that only look or filter."""
    return [each for each in _call_of(command).commands if not _call_of(each[0]).only_reads]


def _runs_that_passed(command: str) -> list[list[str]]:
    """Return those of `_runs` for which the line's success speaks."""
    if "pipefail" in command:
        return _runs(command)
    decisive = (each for each in calls_in(command) if each.is_decisive)
    return [run for each in decisive for run in _runs(shell_text.join([*each.runner, *each.words]))]


def _programs(runs: Sequence[list[str]]) -> set[str]:
    return {" ".join(word for word in each[:2] if not word.startswith("-")) for each in runs}


def _covers(worked: Sequence[list[str]], failed: str) -> bool:
    """Return whether the failed line's last command has worked, as it was or with fewer limits."""
    last = _runs(failed)[-1:]
    if any(each[0] == "git" and {"--continue", "--abort"} & {*each} for each in worked):
        return any(words[0] == "git" for words in last)  # its conflict is settled
    return any(each[0] == words[0] and set(each) <= set(words) for each in worked for words in last)
