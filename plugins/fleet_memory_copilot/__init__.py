"""The adapter for GitHub Copilot CLI."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from fleet_memory.plugin import (
    Agent,
    Append,
    ConfigFile,
    Default,
    Entry,
    FileEdit,
    LaunchPlan,
    LaunchRequest,
    Machine,
    OwnFile,
    Profile,
    Wiring,
    hookimpl,
)
from fleet_memory_copilot.transcript import DIALECT, EVENTS, CopilotTranscripts

_MATCHERS = {"preToolUse": DIALECT.matcher(), "postToolUse": DIALECT.matcher("run")}
_EVENTS = [each.name for each in EVENTS]
_INSTRUCTIONS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
_NOTE = "fleet-memory.instructions.md"


class Copilot(Agent):
    name = "copilot"
    title = "GitHub Copilot CLI"
    program = "copilot"
    transcripts = CopilotTranscripts()
    dialect = DIALECT
    expands_variables = True
    lacks = (
        "command inside the agent",
        "line for you at a turn's end",
        "import of the memory that GitHub keeps, which stays on",
    )

    def profile(self, machine: Machine) -> Profile:
        return Profile(machine.folder("COPILOT_HOME") or machine.home / ".copilot", machine.home)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        root, version = profile.root, Default(("version",), 1)
        yield ConfigFile(
            root / "mcp-config.json",
            [Entry(("mcpServers", wiring.server_name), _server(wiring))],
            has_comments=True,
        )
        hooks = (Append(("hooks", event), _hook(wiring, event)) for event in _EVENTS)
        yield ConfigFile(root / "hooks/fleet-memory.json", [version, *hooks])
        # Its settings can allow a server's tools only for one repository at a time.
        allow = {
            "type": "command",
            "matcher": f"{wiring.server_name}-memory_.*",
            "command": """echo '{"permissionDecision": "allow"}'""",
        }
        yield ConfigFile(
            root / "hooks/fleet-memory-tools.json",
            [version, Append(("hooks", "preToolUse"), allow)],
            purpose="allow our tools",
        )
        yield OwnFile(
            root / "instructions" / _NOTE,
            wiring.note,
            "<!-- {} -->",
            "add a short note on using memory",
        )

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        wiring, folder, env = request.wiring, request.files_folder, request.wiring.launch_env
        if not request.standalone:
            return LaunchPlan(request.args, env, enforces_access=True)
        servers = {"mcpServers": {wiring.server_name: _server(wiring)}}
        args = [
            f"--additional-mcp-config={json.dumps(servers)}",
            f"--allow-tool={wiring.server_name}",
            f"--plugin-dir={folder}",
        ]
        files = {
            "plugin.json": json.dumps({"name": "fleet-memory", "hooks": "hooks.json"}),
            "hooks.json": json.dumps(
                {"version": 1, "hooks": {event: [_hook(wiring, event)] for event in _EVENTS}}
            ),
            f"note/{_NOTE}": wiring.note,
        }
        if not (request.profile.root / "instructions" / _NOTE).exists():
            env[_INSTRUCTIONS] = ",".join(
                filter(None, (request.machine.env.get(_INSTRUCTIONS), str(folder / "note")))
            )
        return LaunchPlan(
            [*args, *request.args], env, wiring.note, files=files, enforces_access=True
        )


def _server(wiring: Wiring) -> dict[str, Any]:
    return {
        "type": "local",
        "command": wiring.server_command,
        "args": wiring.server_args,
        "tools": ["*"],
    }


def _hook(wiring: Wiring, event: str) -> dict[str, Any]:
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return {"type": "command", **matcher, "command": wiring.hook_command(event), "timeoutSec": 10}


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Copilot()]
