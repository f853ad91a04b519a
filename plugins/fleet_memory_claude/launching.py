"""Starting Claude Code with everything in its arguments and environment."""

from __future__ import annotations

import json
from typing import Any

from fleet_memory.plugin import Dialect, LaunchPlan, LaunchRequest, Wiring
from fleet_memory_claude.settings import OFF_VARIABLE

HOOK_EVENTS = (
    "SessionStart",
    "SubagentStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUseFailure",
    "SubagentStop",
    "Stop",
    "SessionEnd",
)
TOOLS = (
    "Bash=run:command",
    "PowerShell=run:command",
    "Read=read:file_path",
    "Edit=edit:file_path",
    "MultiEdit=edit:file_path",
    "Write=edit:file_path",
    "NotebookEdit=edit:notebook_path",
)
_MATCHERS = {
    "PreToolUse": "|".join(each.partition("=")[0] for each in TOOLS),
    "PostToolUseFailure": "Bash|PowerShell",
}
_APPEND = "--append-system-prompt"


def server_entry(wiring: Wiring) -> dict[str, Any]:
    return {
        "type": "stdio",
        "command": wiring.server_command,
        "args": wiring.server_args,
        "alwaysLoad": True,  # else the tools hide behind a search tool
    }


def hook_group(wiring: Wiring, event: str) -> dict[str, Any]:
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return matcher | wiring.split_hook_group(event, Dialect().context_cap)


def plan(request: LaunchRequest) -> LaunchPlan:
    wiring = request.wiring
    if not request.standalone:
        return LaunchPlan(request.args, wiring.launch_env, enforces_access=True)
    servers = {"mcpServers": {wiring.server_name: server_entry(wiring)}}
    # Hooks come as a plugin because a second --settings would replace the user's. The `=` form
    # keeps these flags, which take many values, from swallowing the user's prompt.
    args = [
        f"--mcp-config={json.dumps(servers)}",
        f"--allowedTools=mcp__{wiring.server_name}",
        f"--plugin-dir={request.files_folder}",
    ]
    limits = []
    if request.value_of(f"{_APPEND}-file") is not None:
        args += request.args
        limits.append(f"the instruction note beside {_APPEND}-file")
    elif (users := request.value_of(_APPEND)) is not None:
        args += request.args_ending_with(f"{_APPEND}={users}\n\n{wiring.note}")  # the last one wins
    else:
        args += [f"{_APPEND}={wiring.note}", *request.args]
    hooks = {event: [hook_group(wiring, event)] for event in HOOK_EVENTS}
    files = {
        ".claude-plugin/plugin.json": json.dumps({"name": "fleet-memory"}),
        "hooks/hooks.json": json.dumps({"hooks": hooks}),
    }
    env = wiring.launch_env | {OFF_VARIABLE: "1"}
    return LaunchPlan(args, env, wiring.note, limits, files, enforces_access=True)
