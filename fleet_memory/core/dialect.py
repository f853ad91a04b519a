import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

PROBE_FIELD = "fleet_memory_probe"
"""A payload field that marks a test call by `doctor`. The hook only echoes it back."""


class Dialect(NamedTuple):
    """How an agent talks to hooks and servers.

    Plain data, because hooks and the MCP server load no plugin: they read a saved copy.
    The defaults describe the shape that most agents share.
    """

    context_path: tuple[str, ...] = ("hookSpecificOutput", "additionalContext")
    """The key path, in a hook's JSON reply, of the text for the model."""
    event_path: tuple[str, ...] = ("hookSpecificOutput", "hookEventName")
    """The key path at which the reply repeats the event's name; empty if it does not."""
    notice_path: tuple[str, ...] = ()
    """The key path of the reply's text for the user; empty if the agent shows none."""
    context_cap: int = 10_000
    """The most text that reaches the model whole, in UTF-16 units."""
    context_cap_bytes: int = 0
    """A cap on the whole reply in bytes, if the agent has one."""
    folder_fields: tuple[str, ...] = ("cwd",)
    """Payload fields that may give the session's folder, or a list that starts with it."""
    folder_variables: tuple[str, ...] = ()
    """Environment variables that may give the session's folder."""
    starts_in_project: bool = True
    """False if the agent may start a server or hook in the user's home or its config folder."""
    session_fields: tuple[str, ...] = ("session_id",)
    """Payload fields that may give the session's id."""
    session_meta: str = ""
    """The key in a tool call's `_meta` that gives the session's id."""
    session_variable: str = ""
    """The environment variable that gives the session's id to an MCP server."""
    pid_variable: str = ""
    """The environment variable that gives a hook the process id of the MCP server's parent."""
    signature_fields: tuple[str, ...] = ()
    """Payload fields that only this agent sends. They identify it in other agents' hooks."""
    signature_variables: tuple[str, ...] = ()
    """Environment variables that only this agent sets."""
    plain_subagents: tuple[str, ...] | None = None
    """The built-in subagent types, which keep no notes; None if no subagent can keep notes."""
    question_lines: int = 0
    """How many lines of a server's question the agent shows, cut at screen width; 0 for all."""
    declines_unasked: bool = True
    """Whether the agent may decline a server's question without showing it to the user."""
    shell_variable: str = ""
    """An environment variable that the agent sets for the shell commands its model runs."""
    knows_handshake: bool = False
    """Whether the agent falls back to MCP's `initialize` if `server/discover` is refused."""

    refusal_path: tuple[str, ...] = ()
    """The key path of the reason for which a hook stops a tool call; empty if it cannot."""
    refusal_mark: tuple[str, ...] = ()
    """The key path and, last, the value that say that a call is stopped."""
    tools: tuple[str, ...] = ()
    """The tools to recall for, each as `NAME=KIND:FIELD`, where FIELD is the input that matters.

    KIND is `read` or `edit` for a path, `run` for a command line, or `patch` for a patch's text.
    """

    def tool(self, name: str) -> tuple[str, str]:
        """Return a tool's kind and field, both empty if it is not one to recall for."""
        known = (each.partition("=")[2] for each in self.tools if each.startswith(f"{name}="))
        kind, _, field = next(known, "").partition(":")
        return kind, field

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

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Dialect":
        known: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in saved.items()
            if key in cls._fields
        }
        return cls(**known)
