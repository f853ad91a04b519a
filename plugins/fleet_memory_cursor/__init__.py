"""The adapter for Cursor, its editor and its CLI."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    Append,
    ConfigFile,
    Default,
    Entry,
    FileEdit,
    Machine,
    Profile,
    Wiring,
    hookimpl,
)
from fleet_memory_cursor.transcript import DIALECT, EVENTS, CursorTranscripts

_WORKSPACE = "${workspaceFolder}"
_OR_EMPTY = """ | /bin/sh -c 'read -r reply || reply={}; printf %s "$reply"'"""
# The shell and MCP have hooks of their own.
_MATCHERS = {
    "preToolUse": {"matcher": "Read|Write|StrReplace|Delete|WebFetch|WebSearch|Task"},
    "postToolUse": {"matcher": "Shell|Read|Write|StrReplace"},
    "postToolUseFailure": {"matcher": "Shell"},
}


class Cursor(Agent):
    name = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    transcripts = CursorTranscripts()
    dialect = DIALECT
    lacks = ("command inside the agent", "line for you at a turn's end", "standalone launch")

    def profile(self, machine: Machine) -> Profile:
        return Profile(machine.home / ".cursor", machine.home)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        # There is no note: user rules live in the account, so the tools' descriptions teach it.
        args = [*wiring.server_args, "--project", _WORKSPACE]
        server = Entry(
            ("mcpServers", wiring.server_name), {"command": wiring.server_command, "args": args}
        )
        yield ConfigFile(profile.root / "mcp.json", [server])
        hooks = [
            Append(
                ("hooks", event), {"command": _command(wiring, event)} | _MATCHERS.get(event, {})
            )
            for event in (each.name for each in EVENTS)
        ]
        yield ConfigFile(profile.root / "hooks.json", [Default(("version",), 1), *hooks])

    def config_variables(self, folder: Path) -> Mapping[str, str]:
        return {_WORKSPACE: str(folder)}


def _command(wiring: Wiring, event: str) -> str:
    # Where it waits for a decision, a reply that is not JSON may count as a refusal.
    always = _OR_EMPTY if event.startswith(("before", "pre")) else ""
    return wiring.hook_command(event) + always


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Cursor()]
