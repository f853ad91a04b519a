"""The adapter for Cursor, its editor and its CLI."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    Append,
    ConfigFile,
    Default,
    Dialect,
    Entry,
    FileEdit,
    Machine,
    Profile,
    Wiring,
    hookimpl,
)
from fleet_memory_cursor.transcript import CursorTranscripts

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
    dialect = Dialect(
        context_path=("additional_context",),
        event_path=(),
        folder_fields=("workspace_roots",),
        folder_variables=("CURSOR_PROJECT_DIR",),
        starts_in_project=False,
        session_fields=("conversation_id", "session_id"),
        signature_fields=("cursor_version",),
        signature_variables=("CURSOR_VERSION",),
        refusal_path=("agent_message",),
        refusal_mark=("permission", "deny"),
        events=(
            "sessionStart=session_start",
            "beforeSubmitPrompt=prompt",
            "beforeShellExecution=before_tool:Shell",
            "beforeMCPExecution=before_tool:MCP:",
            "preToolUse=before_tool",
            "postToolUse=after_tool",
            "postToolUseFailure=after_tool",
            "stop=turn_end",
            "sessionEnd=session_end",
        ),
        fields=(
            "prompt_id=generation_id",
            "server=mcp_server_name|url|command",
            "output=tool_output",
            "error=error_message",
            "headless=is_background_agent",
        ),
        tools=(
            "Shell=run:command",
            "Read=read:file_path|path",
            "Write|StrReplace|Delete=edit:file_path|path",
            "WebFetch=fetch:url",
            "WebSearch=fetch",
            "Task=subagent",
            "MCP:(?:/bin/sh|fleetmem|/bin/sh .*fleet-memory.*)?/(memory_[a-z]+)=own",
            "MCP:(.*)/[^/]*=server",
        ),
        failure=r'"exitCode":\s*-?[1-9]',
        shell_variable="CURSOR_AGENT",
        recalls_after_tool=True,
        reports_calls=True,
    )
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
            for event in (each.partition("=")[0] for each in self.dialect.events)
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
