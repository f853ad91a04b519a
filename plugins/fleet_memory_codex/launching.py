"""Starting Codex with our settings as `-c` overrides, since its servers get no variables."""

import re
import tomllib
from dataclasses import replace
from typing import Any

from fleet_memory import plugin
from fleet_memory.adapters.helpers import runs_us, toml_value

DIALECT = plugin.COMMON_DIALECT._replace(
    context_cap=10_000,
    tools=(
        plugin.Tool("Bash", "run", ("command",)),
        plugin.Tool("apply_patch", "patch", ("command",)),
    ),
    command="$fleet-memory",
    session_meta="sessionId",
    shell_variable="CODEX_THREAD_ID",
    replies=plugin.Replies(
        notice_path=("systemMessage",),
        refusal=plugin.COMMON_REFUSAL,
        answer=plugin.COMMON_ANSWER,
        cap_bytes=10_000,
    ),
    failures=plugin.Failures(in_transcript=r'"exit_code": ?(-?\d+)'),
    mcp=plugin.McpClient(knows_handshake=True),
)
_MATCHERS = {"PreToolUse": {"matcher": "Bash|apply_patch"}, "PostToolUse": {"matcher": "Bash"}}
_START_EVENTS = ("SessionStart", "SubagentStart")
HOOK_EVENTS = (*_START_EVENTS, "UserPromptSubmit", *_MATCHERS, "Stop", "SessionEnd")
_OWN_LIMIT_SINCE = "0.146.1"
_FOR_WINDOWS = "commandWindows"
_INSTRUCTIONS = "developer_instructions"
_MEMORY_OFF = ("features.memories", "memories.use_memories", "memories.generate_memories")


def server_entry(wiring: plugin.Wiring) -> dict[str, Any]:
    return {
        **wiring.server_entry,
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred"],  # else a known model is not told the tools' names
    }


def hook_group(wiring: plugin.Wiring, event: str) -> dict[str, Any]:
    if event in _START_EVENTS and wiring.is_for_older_than(_OWN_LIMIT_SINCE):
        return wiring.split_hook_group(event, DIALECT.context_cap, _FOR_WINDOWS)
    if event in _START_EVENTS:
        # Our budget holds instead of Codex's, which would cut the middle out.
        (hook,) = wiring.hook_group(event, more=["--uncapped"], windows_key=_FOR_WINDOWS)["hooks"]
        return {"hooks": [hook | {"additionalContextLimit": 0}]}
    return _MATCHERS.get(event, {}) | wiring.hook_group(event, windows_key=_FOR_WINDOWS)


def plan(request: plugin.LaunchRequest) -> plugin.LaunchPlan:
    wiring, users = request.wiring, _users_overrides(request)
    server = f"mcp_servers.{wiring.server_name}"
    entry = {f"{server}.{key}": value for key, value in server_entry(wiring).items()}
    if not request.standalone:
        is_named = request.has_identity or request.must_be_known
        ours = {f"{server}.args": wiring.server_args} if is_named else {}
        return _plan_with(request, ours, entry)
    prompt = f"{wiring.note}\n{request.index}".strip()
    # Codex skips hooks that the user has not trusted, so the server gives the index.
    index_file = f"--index-file={request.files_folder / request.prompt_file}"
    entry[f"{server}.args"] = [*wiring.server_args, index_file]
    config = request.profile.root / "config.toml"
    given = users.get(_INSTRUCTIONS) or plugin.read_config(config, _INSTRUCTIONS) or ""
    settings: dict[str, Any] = entry | dict.fromkeys(_MEMORY_OFF, False)
    for event in () if wiring.access is plugin.Access.NONE else HOOK_EVENTS:
        group = wiring.hook_group(
            event, gives_index=event != "SessionStart", windows_key=_FOR_WINDOWS
        )
        settings[f"hooks.{event}"] = [_MATCHERS.get(event, {}) | group]
    settings = {key: value for key, value in settings.items() if key not in users}
    settings[_INSTRUCTIONS] = f"{given}\n\n{wiring.note}".strip()
    limits = ["hooks that you have not trusted (its server gives the index instead)"]
    planned = replace(_plan_with(request, settings, entry), system_prompt=prompt, limits=limits)
    return replace(planned, files={request.prompt_file: request.index})


def _plan_with(
    request: plugin.LaunchRequest, ours: dict[str, Any], entry: dict[str, Any]
) -> plugin.LaunchPlan:
    limit = _limit(request, entry)
    settings = ours | (limit or {})
    # With an override Codex does without its shared daemon, so the hooks get our variables.
    env = request.wiring.launch_env if settings else {}
    overridden = _with_overrides(request, settings)
    return plugin.LaunchPlan(overridden, env, enforces_access=limit is not None)


def _limit(request: plugin.LaunchRequest, entry: dict[str, Any]) -> dict[str, Any] | None:
    """Return the settings that enforce a session's access limit; None if none can.

    Where it may not even read, our hooks are switched off by their positions in the file.
    """
    if request.wiring.access is not plugin.Access.NONE:
        return entry if request.wiring.is_limited else {}
    file, off = request.profile.root / "hooks.json", dict[str, Any]()
    for event in HOOK_EVENTS:
        groups = plugin.read_config(file, "hooks", event)
        groups = groups if isinstance(groups, list) else []
        # Where ours are not there yet, `on` would append them.
        for position in [at for at, group in enumerate(groups) if runs_us(group)] or [len(groups)]:
            name = re.sub("(?<!^)(?=[A-Z])", "_", event).lower()
            parts = range(len(hook_group(request.wiring, event)["hooks"]))
            for path in {file, file.resolve(), request.profile.root.resolve() / file.name}:
                off |= {f"{path}:{name}:{position}:{part}": {"enabled": False} for part in parts}
    is_contested = any(key.startswith("hooks") for key in _users_overrides(request))
    return None if is_contested else entry | {"hooks.state": dict(sorted(off.items()))}


def _override_spans(request: plugin.LaunchRequest) -> list[tuple[str, int]]:
    """Return each `-c key=value` that the user gave, with the index of the argument after it."""
    args, found = request.args[: request.end_of_options], []
    for position, word in enumerate(args):
        if word in ("-c", "--config") and position + 1 < len(args):
            found.append((args[position + 1], position + 2))
        elif word.startswith(("--config=", "-c")) and "=" in word:
            setting = word.removeprefix("--config").removeprefix("-c").lstrip("=")
            found.append((setting, position + 1))
    return found


def _users_overrides(request: plugin.LaunchRequest) -> dict[str, Any]:
    overrides = {}
    for setting, _ in _override_spans(request):
        key, _, written = setting.partition("=")
        try:
            overrides[key.strip()] = tomllib.loads(f"value = {written}")["value"]
        except tomllib.TOMLDecodeError:
            overrides[key.strip()] = written  # Codex takes what is not TOML as plain text
    return overrides


def _with_overrides(request: plugin.LaunchRequest, settings: dict[str, Any]) -> list[str]:
    """Return the arguments with our overrides after the user's last, so on the same subcommand."""
    at = max((end for _, end in _override_spans(request)), default=0)
    written = (f"{key}={toml_value(value)}" for key, value in settings.items())
    ours = [word for setting in written for word in ("-c", setting)]
    return [*request.args[:at], *ours, *request.args[at:]]
