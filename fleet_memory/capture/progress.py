"""Where a session's work stands, from what its tools did."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.recall.frame import GUARD_STOPPED


class Failure(NamedTuple):
    command: str
    """The command line, or the tool's name."""
    output: str


class WorkProgress:
    def __init__(self, steps: Iterable[said.Event]) -> None:
        self.plan = ""
        self.todos: list[said.Todo] = []
        self.failure: Failure | None = None
        """The last failure, unless the same command has worked since."""
        self._edits: list[said.Edited] = []
        self._calls: dict[str, str] = {}
        self._failed: set[str] = set()
        self._open_at_failure: set[str] = set()
        """The call during which a command failed. As a script, it may well end as a success."""
        self._call = self._command = ""
        for step in steps:
            self._take(step)

    @property
    def files(self) -> list[str]:
        """The changed files, the latest first."""
        paths = (edit.path for edit in reversed(self._edits) if edit.call not in self._failed)
        return list(dict.fromkeys(paths))

    def _take(self, step: said.Event) -> None:
        match step:
            case said.ToolUse():
                self._call = step.result_id or step.id
                self._calls[self._call] = step.name
            case said.Ran():
                self._command = re.sub(r"(?s)^\S*sh -l?c '?(.*?)'?$", r"\1", step.command)
                if self._call:
                    self._calls[self._call], self._call = self._command, ""
            case said.ToolResult() if step.failed:
                self._failed.add(step.id)
                if GUARD_STOPPED in step.output:  # nothing ran, and its advice is not for others
                    return
                self._open_at_failure = set(itertools.islice(reversed(self._calls), 1))
                self.failure = Failure(self._calls.get(step.id, self._command), step.output)
            case said.ToolResult() if step.id in self._failed or step.id in self._open_at_failure:
                pass
            case said.ToolResult():
                if self.failure and self._calls.get(step.id, self._command) == self.failure.command:
                    self.failure = None
            case said.Edited():
                self._edits.append(step)
            case said.Planned():
                self.plan, self.todos = step.text or self.plan, list(step.todos)
            case said.Todo():
                self._update(step)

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
