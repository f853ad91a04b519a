"""How an agent talks to our hooks and server, as plain data.

Hooks and the MCP server load no plugin: they read the copy that a command last saved.
"""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple, cast

from fleet_memory.core.dialect_parts import (
    Event,
    Failures,
    FieldName,
    Fields,
    KeyPath,
    McpClient,
    Process,
    Replies,
    Tool,
    ToolKind,
    known_in,
)
from fleet_memory.core.hook_events import HookEvent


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
    reports_subagents: bool = False
    """Whether those hooks come for a subagent's calls too, and its transcript can be followed."""
    plain_subagents: tuple[str, ...] | None = None
    """The built-in subagent types, which keep no notes; None if no subagent can keep notes."""
    replies: Replies = Replies()
    failures: Failures = Failures()
    process: Process = Process()
    mcp: McpClient = McpClient()
    is_ours: bool = False
    """Whether it is our own protocol, for agents that have no adapter. An adapter leaves it off."""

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
            from fleet_memory.core.old_dialects import read_flat_table

            return cls(**read_flat_table(saved, cls._fields))
        known = known_in(saved, cls._fields)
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
_PARTS: dict[str, type[Replies | Failures | Process | McpClient]] = {
    "replies": Replies,
    "failures": Failures,
    "process": Process,
    "mcp": McpClient,
}


# Only 0.2's adapters and homes have strings, so hooks seldom load their reader.
def _tool(given: Tool | str) -> Tool:
    if isinstance(given, Tool):
        return given
    from fleet_memory.core.old_dialects import read_tool

    return read_tool(given)


def _events(given: Sequence[Event | str]) -> list[Event]:
    if str not in map(type, given):
        return cast(list[Event], list(given))
    from fleet_memory.core.old_dialects import read_events

    return read_events(given)


def _fields(given: Fields | Sequence[str]) -> Fields:
    if isinstance(given, dict):
        return given
    if not given:
        return {}
    from fleet_memory.core.old_dialects import read_fields

    return read_fields(given)
