"""Claude Code's hooks and server, in its config or else in a launch's arguments."""

import json
from typing import Any

from fleet_memory import plugin
from fleet_memory_claude.settings import OFF_VARIABLE

DIALECT = plugin.COMMON_DIALECT._replace(
    context_cap=10_000,
    tools=(
        plugin.Tool("Bash|PowerShell", "run", ("command",)),
        plugin.Tool("Read", "read", ("file_path",)),
        plugin.Tool("Edit|MultiEdit|Write", "edit", ("file_path",)),
        plugin.Tool("NotebookEdit", "edit", ("notebook_path",)),
    ),
    command="/fleet-memory",
    session_variable="CLAUDE_CODE_SESSION_ID",
    pid_variable="CLAUDE_PID",
    shell_variable="CLAUDE_CODE_SESSION_ID",
    plain_subagents=("general-purpose", "Explore", "Plan"),
    replies=plugin.Replies(
        notice_path=("systemMessage",), refusal=plugin.COMMON_REFUSAL, answer=plugin.COMMON_ANSWER
    ),
    failures=plugin.Failures(heading=r"\AExit code \d+"),
    process=plugin.Process(folder_variables=("CLAUDE_PROJECT_DIR",)),
    mcp=plugin.McpClient(question_lines=3, declines_unasked=False, knows_handshake=True),
)
_MATCHERS = {"PreToolUse": DIALECT.matcher(), "PostToolUseFailure": DIALECT.matcher("run")}
_END_EVENTS = ("SubagentStop", "Stop", "SessionEnd")
HOOK_EVENTS = ("SessionStart", "SubagentStart", "UserPromptSubmit", *_MATCHERS, *_END_EVENTS)
_APPEND = "--append-system-prompt"


def server_entry(wiring: plugin.Wiring) -> dict[str, Any]:
    # Without `alwaysLoad`, the tools hide behind a search tool.
    return {"type": "stdio", **wiring.server_entry, "alwaysLoad": True}


def hook_group(wiring: plugin.Wiring, event: str) -> dict[str, Any]:
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return matcher | wiring.split_hook_group(event, DIALECT.context_cap)


def plan(request: plugin.LaunchRequest) -> plugin.LaunchPlan:
    wiring = request.wiring
    if not request.standalone:
        return plugin.LaunchPlan(request.args, wiring.launch_env, enforces_access=True)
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
    return plugin.LaunchPlan(args, env, wiring.note, limits, files, enforces_access=True)
