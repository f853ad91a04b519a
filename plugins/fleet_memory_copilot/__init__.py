"""The adapter for GitHub Copilot CLI."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory_copilot.dialect import DIALECT, EVENTS
from fleet_memory_copilot.one_shot import CopilotModel
from fleet_memory_copilot.transcript import CopilotTranscripts

_MATCHERS = {"preToolUse": DIALECT.matcher(), "postToolUse": DIALECT.matcher("run")}
_INSTRUCTIONS = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS"
_MAIN = plugin.InstructionFiles(".github/copilot-instructions.md", has_imports=True)
_RULES = plugin.InstructionFiles(".github/instructions/**/*.instructions.md", paths_key="applyTo")
_USERS_FILES = (
    plugin.InstructionFiles("copilot-instructions.md", is_users=True),
    _RULES._replace(pattern="instructions/**/*.instructions.md", is_users=True),
)
_OTHERS_FILES = (
    *(plugin.InstructionFiles(name, has_imports=True) for name in ("AGENTS.md", "CLAUDE.md")),
    plugin.InstructionFiles("GEMINI.md"),
)
_CLAUDES_RULES = plugin.InstructionFiles(".claude/rules/**/*.md", False, True, "paths")
_CLAUDES_RULES_SINCE = "1.0.89"
_SKILL = """---
name: fleet-memory
description: Show what this session was given and saved; list, pin, forget or undo
disable-model-invocation: true
---
"""
_HOOKS_FILE, _TOOLS_FILE = "fleet-memory.json", "fleet-memory-tools.json"
_NOTE = "fleet-memory.instructions.md"


class Copilot(plugin.Agent):
    name = "copilot"
    title = "GitHub Copilot CLI"
    instruction_files = (*_USERS_FILES, _MAIN, _RULES)
    versions = plugin.Versions("1.0.65", "1.0.102", "@github/copilot")
    program = "copilot"
    transcripts = CopilotTranscripts()
    dialect = DIALECT
    windows_shell = "powershell"
    expands_variables = True
    lacks = ("import of the memory that GitHub keeps, which stays on",)

    def downloaded_versions(self, machine: plugin.Machine) -> Iterable[str]:
        if machine.env.get("COPILOT_AUTO_UPDATE") == "false":
            return ()
        usual = machine.folder("XDG_CACHE_HOME") or machine.home / ".cache"
        caches = [machine.folder("COPILOT_CACHE_HOME") or usual / "copilot"]
        caches += (machine.home / each / "copilot" for each in ("Library/Caches", "AppData/Local"))
        caches += [self.profile(machine).root]
        return [each.name for cache in caches for each in cache.glob("pkg/*/*")]

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        root = machine.folder("COPILOT_HOME") or machine.home / ".copilot"
        return plugin.Profile(root, machine.home)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        root, version = profile.root, plugin.Default(("version",), 1)
        server = plugin.Entry(("mcpServers", wiring.server_name), _server(wiring))
        yield plugin.ConfigFile(root / "mcp-config.json", [server], has_comments=True)
        hooks = (plugin.Append(("hooks", each.name), _hook(wiring, each.name)) for each in EVENTS)
        yield plugin.ConfigFile(root / "hooks" / _HOOKS_FILE, [version, *hooks])
        # Its settings can allow a server's tools only for one repository at a time.
        ours = f"{wiring.server_name}-memory_.*"
        reply = """echo '{"permissionDecision": "allow"}'"""
        allow = {"type": "command", "matcher": ours, "command": reply}
        edits = (version, plugin.Append(("hooks", "preToolUse"), allow))
        tools_file = root / "hooks" / _TOOLS_FILE
        yield plugin.ConfigFile(tools_file, edits, purpose="allow our tools")
        purpose = "add a short note on using memory"
        yield plugin.OwnFile(root / "instructions" / _NOTE, wiring.note, "<!-- {} -->", purpose)
        skill, purpose = _SKILL + wiring.command_text, "add the /fleet-memory command"
        yield plugin.OwnFile(root / "skills/fleet-memory/SKILL.md", skill, "<!-- {} -->", purpose)

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        everywhere = [*place.from_root, *place.touched]
        yield from place.matching((*_USERS_FILES, _MAIN, *_OTHERS_FILES), everywhere)
        with_rules = [place.root, place.folder, *place.touched]
        yield from place.matching([_RULES], with_rules)
        claudes = list(place.matching([_CLAUDES_RULES], with_rules))
        yield from claudes if claudes and not place.is_older_than(_CLAUDES_RULES_SINCE) else ()

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        files = [profile.root / name for name in ("settings.json", "config.json")]
        files += (profile.root / "hooks" / each for each in (_HOOKS_FILE, _TOOLS_FILE))
        names = ("settings.json", "settings.local.json")
        files += (folder / ".github/copilot" / name for folder in folders for name in names)
        for file in files:
            if plugin.read_config(file, "disableAllHooks", has_comments=True) is True:
                message = (
                    f"{file} sets disableAllHooks, which can keep the memory index from sessions."
                )
                yield plugin.Attention("hooks_disabled", f"{message} Remove that entry.")

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        wiring, folder, env = request.wiring, request.files_folder, request.wiring.launch_env
        if not request.standalone:
            return plugin.LaunchPlan(request.args, env, enforces_access=True)
        servers = {"mcpServers": {wiring.server_name: _server(wiring)}}
        args = [
            f"--additional-mcp-config={json.dumps(servers)}",
            f"--allow-tool={wiring.server_name}",
            f"--plugin-dir={folder}",
            *request.args,
        ]
        hooks = {each.name: [_hook(wiring, each.name)] for each in EVENTS}
        files = {
            "plugin.json": json.dumps({"name": "fleet-memory", "hooks": "hooks.json"}),
            "hooks.json": json.dumps({"version": 1, "hooks": hooks}),
            f"note/{_NOTE}": wiring.note,
        }
        if not (request.profile.root / "instructions" / _NOTE).exists():
            folders = (request.machine.env.get(_INSTRUCTIONS), str(folder / "note"))
            env[_INSTRUCTIONS] = ",".join(filter(None, folders))
        return plugin.LaunchPlan(args, env, wiring.note, files=files, enforces_access=True)


def _server(wiring: plugin.Wiring) -> dict[str, Any]:
    return {"type": "local", **wiring.server_entry, "tools": ["*"]}


def _hook(wiring: plugin.Wiring, event: str) -> dict[str, Any]:
    matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
    return {"type": "command", **matcher, "command": wiring.hook_command(event), "timeoutSec": 10}


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Copilot()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return CopilotModel.named(setting, machine)
