import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from fleet_memory.core.hook_events import HOOK_PARENT, HookEvent

PROBE_FIELD = "fleet_memory_probe"
"""A payload field that marks a test call by `doctor`. The hook only echoes it back."""


COMMON_EVENTS = (
    "SessionStart=session_start",
    "SubagentStart=subagent_start",
    "UserPromptSubmit=prompt",
    "PreToolUse=before_tool",
    "PostToolUse=after_tool",
    "PostToolUseFailure=after_tool",
    "SubagentStop=subagent_end",
    "Stop=turn_end",
    "PreCompact=compaction",
    "PostCompact=compaction",
    "SessionEnd=session_end",
)
COMMON_FIELDS = (
    "source=source",
    "transcript=transcript_path",
    "prompt=prompt",
    "prompt_id=prompt_id|turn_id",
    "mode=permission_mode",
    "tool=tool_name",
    "server=mcp_server_name",
    "input=tool_input",
    "output=tool_response",
    "error=error",
    "interrupted=is_interrupt",
    "call_id=tool_use_id",
    "subagent_id=agent_id",
    "subagent_type=agent_type",
    "answer=last_assistant_message",
    "headless=is_headless",
)
"""The names that most agents share. A `source` is `resume`, `clear`, `compact` or `fork`."""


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
    command: str = ""
    """How a prompt starts if it is our command, such as `/fleet-memory`; empty if there is none."""
    answer_path: tuple[str, ...] = ("reason",)
    """The key path of the text with which a hook answers a prompt in the model's place."""
    answer_mark: tuple[str, ...] = ("decision", "block")
    """The key path and, last, the value that say that a prompt is answered."""
    tools: tuple[str, ...] = ()
    """Its tools, each as `NAME=KIND:FIELD`. NAME is a regex, and FIELD the input that matters.

    KIND is `read` or `edit` for a path, `run` for a command line, `patch` for a patch's text,
    `inlined` for a command line that a prompt ran,
    `fetch` for a URL, `todos` for a list's `KEY.TEXT`, `subagent`, `own` for one of our tools, or
    `server` for another server's, with the tool or the server as NAME's group. With `joined`,
    the group is `SERVER_TOOL`, which the field `server` or the adapter's `mcp_servers` tell apart.
    """
    events: tuple[str, ...] = COMMON_EVENTS
    """Its events, each as `NAME=EVENT`, or `NAME=EVENT:TOOL` if it is about one kind of tool."""
    fields: tuple[str, ...] = ()
    """The payload fields that differ from `COMMON_FIELDS`, each as `OURS=PATH`, or `OURS=A|B`."""
    failure: str = ""
    """A regex for the output of a command that failed, if the payload has no error."""
    failure_in_transcript: str = ""
    """Or one for the transcript's line about the call, whose group is the exit code."""
    recalls_after_tool: bool = False
    """Whether text for a tool call reaches the model only from the hook after it."""
    reports_calls: bool = False
    """Whether a hook comes before each call that reads outside content, and each of ours."""
    escapes_markup: bool = False
    """Whether `<` and `>` in a hook's text reach the model as HTML entities."""
    index_by_server: bool = False
    """Whether the index comes in the server's instructions, and not from the start hook."""
    forgets_start_text: bool = False
    """Whether a resumed session has lost the text of its first start."""
    headless_arguments: tuple[str, ...] = ()
    """The arguments that start it with no person there. Having no terminal then means that too."""
    editor_arguments: tuple[str, ...] = ()
    """The arguments with which an editor starts it, with a person and without a terminal."""

    def tool(self, name: str) -> tuple[str, str]:
        """Return a tool's kind and its field or group, both empty if it is unknown."""
        for pattern, _, meaning in (each.rpartition("=") for each in self.tools):
            if found := re.fullmatch(pattern, name):
                kind, _, field = meaning.partition(":")
                return kind, found[1] if found.lastindex else field
        return "", ""

    def matcher(self, *kinds: str) -> str:
        """Return a regex for the names of its tools of these kinds, or else of all."""
        entries = (each.rpartition("=") for each in self.tools)
        return "|".join(
            name for name, _, kind in entries if not kinds or kind.partition(":")[0] in kinds
        )

    def event(self, name: str) -> tuple[HookEvent | None, str, str]:
        """Return our event for one of its own, its name as it spells it, and the implied tool."""
        for own, _, meaning in (each.partition("=") for each in (*self.events, *COMMON_EVENTS)):
            if _plain(own) == _plain(name):
                event, _, tool = meaning.partition(":")
                return HookEvent(event), own, tool
        return next((each for each in HookEvent if each == name), None), name, ""

    def value(self, payload: Mapping[str, Any], ours: str) -> Any:
        """Return a payload's value for one of our fields, or None."""
        paths = next(each for each in (*self.fields, *COMMON_FIELDS) if each.startswith(f"{ours}="))
        for path in paths.partition("=")[2].split("|"):
            value: Any = payload
            for key in path.split("."):
                value = value.get(key) if isinstance(value, dict) else None
            if value not in (None, ""):
                return value
        return None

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


PLUGIN_DIALECT = Dialect(
    context_path=("context",),
    event_path=(),
    notice_path=("notice",),
    refusal_path=("refusal",),
    answer_path=("answer",),
    answer_mark=("",),
    context_cap=60_000,
    pid_variable=HOOK_PARENT,
    recalls_after_tool=True,
    reports_calls=True,
    forgets_start_text=True,
)
"""How a plugin of ours talks to the hooks: by our own names of events, with flat replies."""


def _plain(name: str) -> str:
    return name.replace("-", "").replace("_", "").lower()
