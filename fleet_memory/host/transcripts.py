"""What an adapter finds in its agent's transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

SessionKind = Literal["headless", "fork", "subagent"]


@dataclass(frozen=True)
class About:
    """What kind of session a transcript is of."""

    kinds: tuple[SessionKind, ...] = ()
    parent: str = ""
    """The session whose context it inherits, if that is not copied into this transcript."""


@dataclass(frozen=True)
class Turn:
    id: str


@dataclass(frozen=True)
class Planning:
    is_on: bool


@dataclass(frozen=True)
class ToolUse:
    id: str
    name: str


@dataclass(frozen=True)
class ToolResult:
    id: str


@dataclass(frozen=True)
class Ran:
    """A shell command. The host works out whether it fetches."""

    command: str


@dataclass(frozen=True)
class Reading:
    """Content from outside."""

    kind: Literal["host", "remote", "server", "subagent"]
    name: str = ""
    """A host or URL, a remote, an MCP server, or the id of the call that started a subagent.
    Empty if it is not known."""


Event = About | Turn | Planning | ToolUse | ToolResult | Ran | Reading


@dataclass(frozen=True)
class CallFacts:
    """What a tool call itself tells."""

    id: str = ""
    """That of the `ToolUse` that it will have in the transcript."""
    session: str = ""
    """Whose transcript that is, if not the session's that hooks name."""
    kinds: tuple[SessionKind, ...] = ()


class Transcripts:
    """An agent's transcripts: files of JSON Lines that only grow."""

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        """A session's own file, and those of subagents that share its server.

        `root` is a profile's. `session` has only letters, digits, `-` and `_`.
        """
        raise NotImplementedError

    def events(self, record: Mapping[str, Any]) -> Iterator[Event]:
        raise NotImplementedError

    def call_facts(self, meta: Mapping[str, Any], env: Mapping[str, str]) -> CallFacts:
        """From a call's `_meta` and the server's environment."""
        return CallFacts()
