"""The parts that a `Dialect` is made of."""

import json
import re
from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple, Self, dataclass_transform

from fleet_memory.core.hook_events import HookEvent

KeyPath = tuple[str, ...]
FieldName = Literal[
    "session_id",
    "cwd",  # the session's folder
    "source",  # why a session starts, if it is `resume`, `clear`, `compact` or `fork`
    "transcript",
    "prompt",
    "prompt_id",
    "mode",  # `plan` while the agent only plans
    "tool",
    "server",
    "input",
    "output",
    "error",
    "interrupted",
    "call_id",
    "subagent_id",
    "subagent_type",
    "answer",
    "headless",
]
Fields = dict[FieldName, list[str | KeyPath]]
"""The keys or key paths at which a payload may have each field. The first with a value wins."""
ToolKind = Literal[
    "read",  # its input is a path
    "edit",  # a path
    "patch",  # a patch's text
    "run",  # a command line
    "inlined",  # a command line that a prompt ran
    "fetch",  # a URL
    "todos",  # a to-do list
    "subagent",
    "own",  # one of ours; the pattern's group is our name for it
    "server",  # another server's; the group is the server
    "joined",  # the group is `SERVER_TOOL`, which the field `server` or `mcp_servers` tell apart
    "other",
]


class Event(NamedTuple):
    """One of an agent's hook events."""

    name: str
    ours: HookEvent | None
    tool: str = ""
    """The tool's name, if the event is about one kind of tool and its payload names none."""
    adds_server: bool = False
    """Whether `SERVER/TOOL` from the payload completes that name."""


class Tool(NamedTuple):
    """The tools of an agent whose names match a regex."""

    pattern: str
    kind: ToolKind
    keys: tuple[str, ...] = ()
    """The keys of its input that may have the path, command line, URL or list."""
    text_key: str = ""
    """In a to-do list, the key of an item's text."""

    def value(self, given: Mapping[str, Any]) -> Any:
        return next(filter(None, map(given.get, self.keys)), None)

    def group(self, name: str) -> str:
        found = re.fullmatch(self.pattern, name)
        return found[1] if found and found.lastindex else ""


@dataclass_transform(kw_only_default=True)
class _Part:
    """A record that is made with keywords. Defining a NamedTuple takes ten times as long."""

    def __init__(self, **given: Any) -> None:
        if unknown := given.keys() - type(self).__annotations__.keys():
            raise TypeError(f"{type(self).__name__} has no {', '.join(sorted(unknown))}")
        vars(self).update(given)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        known = known_in(saved, cls.__annotations__)
        return cls(**{k: Verdict.from_json(v) if type(v) is dict else v for k, v in known.items()})

    def to_json(self) -> dict[str, Any]:
        return {k: v.to_json() if isinstance(v, _Part) else v for k, v in vars(self).items()}


class Verdict(_Part):
    """How a hook's reply stops something: a reason at one key path, and `mark` at another."""

    reason_path: KeyPath
    mark_path: KeyPath = ()
    mark: str | bool = ""


class Replies(_Part):
    """What an agent does with a hook's reply, beyond giving its text to the model."""

    notice_path: KeyPath = ()
    """The key path of the text for the user; empty if the agent shows none."""
    refusal: Verdict | None = None
    """How to stop a tool call, if a hook can."""
    answer: Verdict | None = None
    """How to answer a prompt in the model's place, if a hook can."""
    cap_bytes: int = 0
    """A cap on the whole reply in bytes, if the agent has one."""
    escapes_markup: bool = False
    """Whether `<` and `>` in a hook's text reach the model as HTML entities."""
    recalls_after_tool: bool = False
    """Whether text for a tool call reaches the model only from the hook after it."""
    forgets_start_text: bool = False
    """Whether a resumed session has lost the text of its first start."""
    compaction_drops_index_since: str = ""
    """The version, or "0", from which a compaction loses the index and no start hook follows."""
    subagents_start_bare: bool = False
    """Whether a subagent's index must wait for its first tool call, as no hook is earlier."""
    notice_line: KeyPath = ()
    """Or the text for the user goes on a line before the reply: a `type`, and then its key."""
    skips_empty_prompts: bool = False
    """Whether to ignore a prompt event with no prompt, which may follow each tool result."""

    @property
    def shows_notices(self) -> bool:
        return bool(self.notice_path or self.notice_line)

    def only_notice(self, text: str) -> str:
        """Return a reply with nothing but this text for the user; "" if the agent shows none."""
        if self.notice_line:
            return json.dumps({"type": self.notice_line[0], self.notice_line[1]: text})
        reply: Any = text
        for key in reversed(self.notice_path):
            reply = {key: reply}
        return json.dumps(reply) if self.notice_path else ""


class Failures(_Part):
    """Regexes that tell of a failed command."""

    in_output: str = ""
    """Matches the output of one that failed, if the payload has no error."""
    in_transcript: str = ""
    """Or matches the transcript's line about the call. Its group is the exit code."""
    heading: str = ""
    """Matches what the agent puts before the command's own words."""


class Process(_Part):
    """What an agent's process shows of itself."""

    folder_variables: tuple[str, ...] = ()
    """Environment variables that may give the session's folder."""
    starts_in_project: bool = True
    """False if the agent may start a server or hook in the user's home or its config folder."""
    signature_fields: tuple[str, ...] = ()
    """Payload fields that only this agent sends. They identify it in other agents' hooks."""
    signature_variables: tuple[str, ...] = ()
    """Environment variables that only this agent sets."""
    headless_arguments: tuple[str, ...] = ()
    """The arguments that start it with no person there. Having no terminal then means that too."""
    editor_arguments: tuple[str, ...] = ()
    """The arguments with which an editor starts it, with a person and without a terminal."""

    def named_folders(self, env: Mapping[str, str]) -> list[str]:
        return [env.get(name, "") for name in self.folder_variables]


class McpClient(_Part):
    """How an agent treats our MCP server."""

    index_by_server: bool = False
    """Whether the index comes in the server's instructions, and not from the start hook."""
    question_lines: int = 0
    """How many lines of a server's question the agent shows, cut at screen width; 0 for all."""
    declines_unasked: bool = True
    """Whether the agent may decline a server's question without showing it to the user."""
    knows_handshake: bool = False
    """Whether the agent falls back to MCP's `initialize` if `server/discover` is refused."""


def known_in(saved: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    """Return the saved values with these names, with JSON's lists as tuples."""
    return {k: tuple(v) if type(v) is list else v for k, v in saved.items() if k in names}
