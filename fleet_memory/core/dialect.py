from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple


class Dialect(NamedTuple):
    """How an agent talks to hooks and servers.

    Plain data, because hooks and the MCP server load no plugin: they read a saved copy.
    The defaults describe the shape that most agents share.
    """

    context_path: tuple[str, ...] = ("hookSpecificOutput", "additionalContext")
    """Where a hook's JSON reply holds text for the model."""
    event_path: tuple[str, ...] = ("hookSpecificOutput", "hookEventName")
    """Where the reply repeats the event's name; empty if it does not."""
    context_cap: int = 10_000
    """The most text that reaches the model whole, in UTF-16 units."""
    context_cap_bytes: int = 0
    """A cap on the whole reply in bytes, if the agent has one."""
    folder_fields: tuple[str, ...] = ("cwd",)
    """Payload fields that may give the session's folder, or a list that starts with it."""
    folder_variables: tuple[str, ...] = ()
    """Variables that may give it."""
    starts_in_project: bool = True
    """Whether the folder that a server or hook starts in can be taken for the session's."""
    session_fields: tuple[str, ...] = ("session_id",)
    """Payload fields that may give the session's id."""
    session_meta: str = ""
    """The key in a tool call's `_meta` that gives the same id."""
    session_variable: str = ""
    """The variable that gives it to a server."""
    pid_variable: str = ""
    """The variable that gives a hook the process id of the server's parent."""
    signature_fields: tuple[str, ...] = ()
    """Payload fields that only this agent sends, for one that also runs other agents' hooks."""
    signature_variables: tuple[str, ...] = ()
    """Variables that only this agent sets."""

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Dialect:
        known: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in saved.items()
            if key in cls._fields
        }
        return cls(**known)
