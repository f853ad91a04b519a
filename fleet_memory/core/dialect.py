"""How an agent talks to our hooks and server, as plain data.

Hooks and the MCP server load no plugin: they read the copy that a command last saved.
"""

import json
import os
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self, cast, dataclass_transform

HOOK_PARENT = "FLEET_MEMORY_HOOK_PARENT"
"""The variable in which our launcher gives a hook the id of the process that ran it."""


class HookEvent(StrEnum):
    SESSION_START = "session_start"
    SUBAGENT_START = "subagent_start"
    PROMPT = "prompt"
    BEFORE_TOOL = "before_tool"
    AFTER_TOOL = "after_tool"
    SUBAGENT_END = "subagent_end"
    TURN_END = "turn_end"
    COMPACTION = "compaction"
    SESSION_END = "session_end"


PROBE_FIELD = "fleet_memory_probe"
"""A payload field that marks a test call by `doctor`. The hook only echoes it back."""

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
        known = _known(saved, cls.__annotations__)
        return cls(**{k: Verdict.from_json(v) if type(v) is dict else v for k, v in known.items()})

    def to_json(self) -> dict[str, Any]:
        return {k: v.to_json() if isinstance(v, _Part) else v for k, v in vars(self).items()}


class Verdict(_Part):
    """How a hook's reply stops something: a reason at one key path, and `mark` at another."""

    reason_path: KeyPath
    mark_path: KeyPath = ()
    mark: str = ""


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
    skips_empty_prompts: bool = False
    """Whether to ignore a prompt event with no prompt, which may follow each tool result."""

    def only_notice(self, text: str) -> str:
        """Return a reply with nothing but this text for the user; "" if the agent shows none."""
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

    def session_folder(self, told: Iterable[str], env: Mapping[str, str]) -> str:
        """Return the session's folder: the first absolute path in `told` or `folder_variables`.

        Fall back to the working directory. Return "" if that is `/`, the user's home or a dot
        folder in it, and the agent does not always start in the project.
        """
        told = [*told, *(env.get(name, "") for name in self.folder_variables)]
        if found := next(filter(os.path.isabs, told), ""):
            return found
        here = os.getcwd()
        inside_home = os.path.relpath(here, os.path.realpath(env.get("HOME", "/")))
        says_nothing = here == "/" or (inside_home[0] == "." and not inside_home.startswith("../"))
        return "" if says_nothing and not self.starts_in_project else here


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


class Dialect(NamedTuple):
    """An agent's dialect. An event or field that it does not map goes by our own name.

    `events`, `fields` and `tools` also take the strings of 0.2, which adapters and homes have.
    """

    context_path: KeyPath = ("context",)
    """The key path, in a hook's JSON reply, of the text for the model."""
    event_path: KeyPath = ()
    """The key path at which the reply repeats the event's name; empty if it does not."""
    context_cap: int = 60_000
    """The most characters that reach the model whole. Some agents count an emoji as 2, so we do."""
    events: Sequence[Event | str] = ()
    fields: Fields | Sequence[str] = ()
    tools: Sequence[Tool | str] = ()
    """The first that matches a name counts."""
    command: str = ""
    """How a prompt starts if it is our command, such as `/fleet-memory`; empty if there is none."""
    session_meta: str = ""
    """The key in a tool call's `_meta` that gives the session's id."""
    session_variable: str = ""
    """The environment variable that gives the session's id to an MCP server."""
    pid_variable: str = ""
    """The environment variable that gives a hook the process id of the MCP server's parent."""
    shell_variable: str = ""
    """An environment variable that the agent sets for the shell commands its model runs."""
    reports_calls: bool = False
    """Whether a hook comes before each call that reads outside content, and each of ours."""
    plain_subagents: tuple[str, ...] | None = None
    """The built-in subagent types, which keep no notes; None if no subagent can keep notes."""
    replies: Replies = Replies()
    failures: Failures = Failures()
    process: Process = Process()
    mcp: McpClient = McpClient()

    def tool(self, name: str) -> Tool:
        matching = (each for each in map(_tool, self.tools) if re.fullmatch(each.pattern, name))
        return next(matching, Tool("", "other"))

    def matcher(self, *kinds: ToolKind) -> str:
        """Return a regex for the names of its tools of these kinds, or else of all."""
        tools = map(_tool, self.tools)
        return "|".join(each.pattern for each in tools if not kinds or each.kind in kinds)

    def event(self, name: str) -> Event:
        """Return the event of this name, whatever its case and its `-` and `_`."""
        wanted = _plain(name)
        for event in _events(self.events):
            if _plain(event.name) == wanted:
                return event
        return Event(name, _OURS.get(wanted))

    def value(self, payload: Mapping[str, Any], ours: FieldName) -> Any:
        """Return a payload's value for one of our fields, or None."""
        for path in _fields(self.fields).get(ours, [ours]):
            value: Any = payload
            for key in [path] if isinstance(path, str) else path:
                value = value.get(key) if isinstance(value, dict) else None
            if value not in (None, ""):
                return value
        return None

    def to_json(self) -> dict[str, Any]:
        saved = self._asdict() | {name: getattr(self, name).to_json() for name in _PARTS}
        saved |= {"events": _events(self.events), "fields": _fields(self.fields)}
        return saved | {"tools": list(map(_tool, self.tools))}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Dialect":
        """Read what `to_json` gave, or the flat table that a home of format 1 or 2 has."""
        if "replies" not in saved:
            return _from_flat_table(saved)
        known = _known(saved, cls._fields)
        known |= {name: part.from_json(saved[name]) for name, part in _PARTS.items()}
        known["events"] = [
            Event(name, ours and HookEvent(ours), *rest) for name, ours, *rest in saved["events"]
        ]
        tools = saved["tools"]
        known["tools"] = [Tool(name, kind, tuple(keys), text) for name, kind, keys, text in tools]
        return cls(**known)


def has_signed(saved: Mapping[str, Any], payload: Container[str], env: Container[str]) -> bool:
    """Return whether a hook's payload or variables are those of a saved dialect's agent."""
    process = Process.from_json(saved.get("process", saved))  # a flat table has its keys too
    by_field = any(each in payload for each in process.signature_fields)
    return by_field or any(each in env for each in process.signature_variables)


def _plain(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()


_OURS = {_plain(each): each for each in HookEvent}
_PARTS: dict[str, type[_Part]] = {
    "replies": Replies,
    "failures": Failures,
    "process": Process,
    "mcp": McpClient,
}

COMMON_EVENTS = (
    Event("SessionStart", HookEvent.SESSION_START),
    Event("SubagentStart", HookEvent.SUBAGENT_START),
    Event("UserPromptSubmit", HookEvent.PROMPT),
    Event("PreToolUse", HookEvent.BEFORE_TOOL),
    Event("PostToolUse", HookEvent.AFTER_TOOL),
    Event("PostToolUseFailure", HookEvent.AFTER_TOOL),
    Event("SubagentStop", HookEvent.SUBAGENT_END),
    Event("Stop", HookEvent.TURN_END),
    Event("PreCompact", HookEvent.COMPACTION),
    Event("PostCompact", HookEvent.COMPACTION),
    Event("SessionEnd", HookEvent.SESSION_END),
)
COMMON_FIELDS: Fields = {
    "transcript": ["transcript_path"],
    "prompt_id": ["prompt_id", "turn_id"],
    "mode": ["permission_mode"],
    "tool": ["tool_name"],
    "server": ["mcp_server_name"],
    "input": ["tool_input"],
    "output": ["tool_response"],
    "interrupted": ["is_interrupt"],
    "call_id": ["tool_use_id"],
    "subagent_id": ["agent_id"],
    "subagent_type": ["agent_type"],
    "answer": ["last_assistant_message"],
    "headless": ["is_headless"],
}
COMMON_DIALECT = Dialect(
    context_path=("hookSpecificOutput", "additionalContext"),
    event_path=("hookSpecificOutput", "hookEventName"),
    events=COMMON_EVENTS,
    fields=COMMON_FIELDS,
)
"""The hook protocol that several agents share, for their adapters to start from."""
COMMON_REFUSAL = Verdict(
    reason_path=("hookSpecificOutput", "permissionDecisionReason"),
    mark_path=("hookSpecificOutput", "permissionDecision"),
    mark="deny",
)
COMMON_ANSWER = Verdict(reason_path=("reason",), mark_path=("decision",), mark="block")
PLUGIN_DIALECT = Dialect(
    fields=COMMON_FIELDS,
    pid_variable=HOOK_PARENT,
    reports_calls=True,
    replies=Replies(
        notice_path=("notice",),
        refusal=Verdict(reason_path=("refusal",)),
        answer=Verdict(reason_path=("answer",)),
        recalls_after_tool=True,
        forgets_start_text=True,
    ),
)
"""How a plugin of ours talks to the hooks: by our own names of events, with flat replies."""


def _known(saved: Mapping[str, Any], names: Container[str]) -> dict[str, Any]:
    return {k: tuple(v) if type(v) is list else v for k, v in saved.items() if k in names}


def _tool(given: Tool | str) -> Tool:
    """A string is `PATTERN=KIND:KEY|KEY`, or `PATTERN=todos:KEY.TEXT_KEY`."""
    if isinstance(given, Tool):
        return given
    pattern, _, meaning = given.rpartition("=")
    kind, _, field = meaning.partition(":")
    keys, _, text_key = field.partition(".")
    return Tool(pattern, cast(ToolKind, kind or "other"), tuple(keys.split("|")), text_key)


def _events(given: Sequence[Event | str]) -> list[Event]:
    """A string is `NAME=EVENT` or `NAME=EVENT:TOOL`. Strings add to the common events."""
    events = []
    for each in given:
        if isinstance(each, str):
            name, _, meaning = each.partition("=")
            ours, _, tool = meaning.partition(":")
            each = Event(name, HookEvent(ours), tool, adds_server=tool.endswith(":"))
        events.append(each)
    return [*events, *COMMON_EVENTS] if str in map(type, given) else events


def _fields(given: Fields | Sequence[str]) -> Fields:
    """A string is `OURS=KEY.KEY|KEY`. Strings add to the common fields."""
    if isinstance(given, dict):
        return given
    fields = dict(COMMON_FIELDS) if given else {}
    for ours, _, paths in (each.partition("=") for each in given):
        fields[cast(FieldName, ours)] = [tuple(path.split(".")) for path in paths.split("|")]
    return fields


def _from_flat_table(saved: Mapping[str, Any]) -> Dialect:
    """Read a dialect of format 1 or 2. What it leaves out is as in the common dialect."""
    flat = _known(saved, saved)

    def verdict(name: str) -> Verdict | None:
        *mark_path, mark = flat.get(f"{name}_mark") or [""]
        path = flat.get(f"{name}_path")
        return Verdict(reason_path=path, mark_path=tuple(mark_path), mark=mark) if path else None

    about_session: Fields = {"session_id": saved["session_fields"], "cwd": saved["folder_fields"]}
    return COMMON_DIALECT._replace(**_known(saved, Dialect._fields))._replace(
        fields=COMMON_FIELDS | _fields(flat.get("fields", ())) | about_session,
        replies=Replies(
            **_known(saved, Replies.__annotations__),
            refusal=verdict("refusal"),
            answer=verdict("answer"),
            cap_bytes=flat["context_cap_bytes"],
            skips_empty_prompts=bool(flat.get("fields")),
        ),
        failures=Failures(
            in_output=flat.get("failure", ""), in_transcript=flat.get("failure_in_transcript", "")
        ),
        process=Process.from_json(saved),
        mcp=McpClient.from_json(saved),
    )
