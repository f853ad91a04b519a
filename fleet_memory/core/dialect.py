import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

PROBE_FIELD = "fleet_memory_probe"
"""A hook whose payload has this field only echoes it: `doctor` is no session."""


class Dialect(NamedTuple):
    """How an agent talks to hooks and servers.

    Plain data, because hooks and the MCP server load no plugin: they read a saved copy.
    The defaults describe the shape that most agents share.
    """

    context_path: tuple[str, ...] = ("hookSpecificOutput", "additionalContext")
    """Where a hook's JSON reply holds text for the model."""
    event_path: tuple[str, ...] = ("hookSpecificOutput", "hookEventName")
    """Where the reply repeats the event's name; empty if it does not."""
    notice_path: tuple[str, ...] = ()
    """Where the reply holds text for the user; empty if it cannot."""
    context_cap: int = 10_000
    """The most text that reaches the model whole, in UTF-16 units."""
    context_cap_bytes: int = 0
    """A cap on the whole reply in bytes, if the agent has one."""
    folder_fields: tuple[str, ...] = ("cwd",)
    """Payload fields that may give the session's folder, or a list that starts with it."""
    folder_variables: tuple[str, ...] = ()
    """Variables that may give it."""
    starts_in_project: bool = True
    """False if it may start a server or hook in the user's home or its own config folder."""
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
    plain_subagents: tuple[str, ...] | None = None
    """If its subagents can keep notes of their own: the built-in types, which never do."""
    question_lines: int = 0
    """How many lines of a server's question it shows, each cut at the screen's edge; 0 for all."""
    declines_unasked: bool = True
    """Whether it may decline a server's question without showing it to the user."""
    shell_variable: str = ""
    """A variable that it sets for the commands that its model runs."""
    knows_handshake: bool = False
    """Whether it falls back to MCP's `initialize` if `server/discover` is refused."""

    def session_folder(self, told: Iterable[str], env: Mapping[str, str]) -> str:
        """The first real path that we were told, else where we started if that says anything."""
        told = [*told, *(env.get(name, "") for name in self.folder_variables)]
        if found := next(filter(os.path.isabs, told), ""):
            return found
        here = os.getcwd()
        inside_home = os.path.relpath(here, os.path.realpath(env.get("HOME", "/")))
        says_nothing = here == "/" or (inside_home[0] == "." and not inside_home.startswith("../"))
        return "" if says_nothing and not self.starts_in_project else here

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Dialect":
        known: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in saved.items()
            if key in cls._fields
        }
        return cls(**known)
