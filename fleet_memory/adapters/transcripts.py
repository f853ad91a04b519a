"""What an adapter finds in its agent's transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    folder: str = ""
    within: str = ""
    """For a subagent's record: the session that it names as the one it is part of."""


@dataclass(frozen=True)
class Inherited:
    """All that came before in this transcript is a copy of another session's."""

    parent: str


@dataclass(frozen=True)
class Said:
    """What the user typed or the model answered, without what the agent or a hook added."""

    role: Literal["user", "assistant"]
    text: str
    id: str = ""
    """The same in every transcript that has a copy of it."""
    at: str = ""
    """ISO 8601."""
    call: str = ""
    """For the user's words in a tool's result, such as an answer: the `id` of that `ToolResult`."""
    tools: str = ""
    """A pattern for the tools whose result can hold them. Any other's is not believed."""


@dataclass(frozen=True)
class TurnEnded:
    """The turn is over without an answer, as when the user interrupts it."""


@dataclass(frozen=True)
class Turn:
    id: str


@dataclass(frozen=True)
class Planning:
    is_on: bool
    call: str = ""
    """The id of a `ToolUse` that must succeed first, if any."""


@dataclass(frozen=True)
class ToolUse:
    id: str
    name: str
    result_id: str = ""
    """What its result is called, if not `id`."""


@dataclass(frozen=True)
class ToolResult:
    id: str
    failed: bool = False
    characters: int = 0


@dataclass(frozen=True)
class Ran:
    """A shell command. The host works out whether it fetches."""

    command: str


@dataclass(frozen=True)
class WorkedIn:
    """The folder of one tool call, or if it `stays`, that of the session from here on."""

    folder: str
    stays: bool = False


@dataclass(frozen=True)
class Invoked:
    """A command or skill of the user's, whose file may have the agent run shell commands."""

    name: str
    folder: str = ""
    arguments: str = ""
    turn: str = ""


@dataclass(frozen=True)
class Reading:
    """Content from outside."""

    kind: Literal["host", "remote", "server", "subagent"]
    name: str = ""
    """A host or URL, a remote, an MCP server, or the id of the call that started a subagent.
    Empty if it is not known."""
    folder: str = ""
    """Where a remote's name was used, if not in the session's own folder."""


@dataclass(frozen=True)
class Delegated:
    """Ties a subagent's report to the transcript by which it is judged."""

    report: str
    """The `name` of the `Reading` that stands for the report."""
    session: str


@dataclass(frozen=True)
class Delegation:
    """How a subagent was started."""

    call: str = ""
    kind: str = ""
    """Its type."""


Event = (
    Delegated
    | About
    | Inherited
    | Said
    | Turn
    | TurnEnded
    | Planning
    | ToolUse
    | ToolResult
    | Ran
    | Reading
    | WorkedIn
    | Invoked
)


@dataclass(frozen=True)
class CallFacts:
    """What a tool call itself tells."""

    id: str = ""
    """That of the `ToolUse` that it will have in the transcript."""
    session: str = ""
    """Whose transcript that is, if not the session's that hooks name."""
    kinds: tuple[SessionKind, ...] = ()
    model_may_answer: bool = False
    """Whether the agent may have a model answer the questions that are meant for the user."""
    last_words: str = ""
    """For a change that is no tool call: how the message ends that asks for it."""


@dataclass(frozen=True)
class Transcript:
    path: Path
    session: str
    parent: str = ""
    folder: str = ""
    """Where the session ran, if its path tells and its records do not."""
    part: str = ""
    """What tells a later file of the same session from its first."""
    order: int = 0
    """That file's place among the session's."""


class Transcripts:
    """An agent's transcripts: files of JSON Lines that only grow."""

    gives_evidence: bool = True
    """False if a tool call cannot be tied to its transcript, or `events` misses what was read."""

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[Transcript]:
        """Every one of a profile, without reading any. `folders` are known working copies."""
        raise NotImplementedError

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        """A session's own file, and those of subagents that share its server.

        `root` is a profile's. `session` has only letters, digits, `-` and `_`.
        """
        return ()

    def events(self, record: Mapping[str, Any]) -> Iterator[Event]:
        raise NotImplementedError

    def run_by(self, invoked: Invoked, file: Path) -> Iterator[Event]:
        """Yield what a command or skill ran or read by itself. `file` is the transcript."""
        return iter(())

    def started_by(self, file: Path) -> Delegation:
        """For a subagent's file from `of_session`, whose stem is its session's id."""
        return Delegation()

    def call_facts(self, meta: Mapping[str, Any], env: Mapping[str, str]) -> CallFacts:
        """From a call's `_meta` and the server's environment."""
        return CallFacts()
