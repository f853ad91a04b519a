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
        session_fields=("session_id", "conversation_id"),
        signature_fields=("cursor_version",),
        signature_variables=("CURSOR_VERSION",),
    )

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
            Append(("hooks", event), {"command": wiring.hook_command(event)})
            for event in ("sessionStart", "sessionEnd")
        ]
        yield ConfigFile(profile.root / "hooks.json", [Default(("version",), 1), *hooks])

    def config_variables(self, folder: Path) -> Mapping[str, str]:
        return {_WORKSPACE: str(folder)}


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Cursor()]
