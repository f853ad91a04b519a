"""What every part of the library shares: opening the store for one call, as someone."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fleet_memory.adapters.manager import Plugins
from fleet_memory.app.acting import ActingAgent
from fleet_memory.app.lifecycle import opened
from fleet_memory.core.errors import InvalidInput, NotAllowed, NotFound, StoreUnavailable, describe
from fleet_memory.core.memory import Scope
from fleet_memory.platform.home import Home, expand
from fleet_memory.platform.log import error_for_user
from fleet_memory.runtime import Runtime

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Connection:
    home: Home
    env: Mapping[str, str]
    plugins: Plugins
    agent: ActingAgent | None = None

    @contextlib.contextmanager
    def open(
        self, project: Folder | None = None, action: str = "", thread: str = "", **how: bool
    ) -> Iterator[Runtime]:
        """Yield a runtime for one call. `action` is what an agent needs; without it, none may."""
        cwd = expand(project, self.env) if project else None
        if cwd and not cwd.is_dir():
            raise NotFound(f"The project folder {cwd} does not exist.")
        if not action:
            self.require_owner()
        try:
            with opened(self.home, self.env, cwd, self.plugins, **{"scan": False} | how) as runtime:
                yield self.agent.runtime_for(runtime, action, thread) if self.agent else runtime
        except (OSError, sqlite3.Error) as error:
            raise StoreUnavailable(describe(error)) from error
        except Exception as error:
            if (told := error_for_user(self.home, "library", error)) is not error:
                error.add_note(str(told))
            raise

    def require_owner(self) -> None:
        if self.agent:
            message = "Only the owner may do that. Use the FleetMemory that `as_agent` came from."
            raise NotAllowed(message)


class Group:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._open = connection, connection.open


def listed(given: Sequence[str]) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"Give a list of strings, not the string {given!r}.")
    return list(given)


def scope_of(word: str | None) -> Scope | None:
    return None if word is None else Scope.parse(word)


def whole_number(name: str, value: int, least: int = 1) -> int:
    if not isinstance(value, int) or value < least:
        raise InvalidInput(f"`{name}` must be a whole number, at least {least}.")
    return value
