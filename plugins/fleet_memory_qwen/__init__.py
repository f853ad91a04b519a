"""The adapter for Qwen Code, a fork of Gemini CLI."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory_gemini import server_filter_problems
from fleet_memory_gemini.instructions import configured_names, context_files, is_distrusted
from fleet_memory_qwen import places, stores
from fleet_memory_qwen.dialect import DIALECT
from fleet_memory_qwen.one_shot import QwenModel
from fleet_memory_qwen.transcript import QwenTranscripts

_SEARCHES = "glob|grep_search|list_directory"
"""A subagent's usual first calls, which bring its index."""
_MATCHERS = {
    "PreToolUse": DIALECT.matcher(),
    "PostToolUse": f"{DIALECT.matcher('run', 'read', 'edit')}|{_SEARCHES}",
    "PostToolUseFailure": DIALECT.matcher("run"),
}
_EVENTS = ("SessionStart", "UserPromptSubmit", *_MATCHERS, "Stop", "SessionEnd")
_OWN_MEMORY = ("enableManagedAutoMemory", "enableManagedAutoDream", "enableAutoSkill")
_RULES = plugin.InstructionFiles(".qwen/rules/**/*.md", has_imports=True, paths_key="paths")
_AT_THE_ROOT = (
    plugin.InstructionFiles(".qwen/QWEN.local.md", has_imports=True),
    _RULES,
    _RULES._replace(pattern="rules/**/*.md", is_users=True),
)
_USERS_AGENTS_MD = plugin.InstructionFiles("AGENTS.md", is_users=True, has_imports=True)
_LATE_INSTRUCTIONS_SINCE = "0.23.0"
"""Before it, a server's instructions are lost unless the server is there before the session."""
_SETTINGS_VERSION = 4
_COMMAND = """---
description: Show what this session was given and saved; list, pin, forget or undo
disable-model-invocation: true
---
"""


class Qwen(plugin.Agent):
    name = "qwen"
    title = "Qwen Code"
    instruction_files = (*context_files("QWEN.md"), _USERS_AGENTS_MD, *_AT_THE_ROOT)
    versions = plugin.Versions("0.20.1", "0.24.4", "@qwen-code/qwen-code")
    program = "qwen"
    index_file = plugin.IndexFile("MEMORY.md", lines=200, characters=25_000)
    writes_back = True
    transcripts = QwenTranscripts()
    dialect = DIALECT
    windows_shell = "cmd"
    expands_variables = True
    sandbox_flag = "--include-directories"
    lacks = ("index for a subagent before its first tool call",)

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        return places.profile(machine)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        file = profile.root / "settings.json"
        # Qwen rewrites a file without a version. In the user's, that may be a migration it needs.
        version = [] if file.exists() else [plugin.Default(("$version",), _SETTINGS_VERSION)]
        command, purpose = _COMMAND + wiring.command_text, "add the /fleet-memory command"
        command_file = profile.root / "commands/fleet-memory.md"
        yield plugin.OwnFile(command_file, command, "<!-- {} -->", purpose)
        server = ("mcpServers", wiring.server_name)
        yield plugin.ConfigFile(
            file,
            [
                *version,
                plugin.Entry(server, _server(wiring)),
                *(plugin.Append(("hooks", event), _hooks(wiring, event)) for event in _EVENTS),
                plugin.Append(("permissions", "allow"), f"mcp__{wiring.server_name}"),
                *(plugin.SetKey(("memory", key), False) for key in _OWN_MEMORY),
            ],
            receipt=(*server, "env", "FLEET_MEMORY_REPLACED"),
            purpose="add the memory server and hooks, turn its own memory off",
            has_comments=True,
        )

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        names = configured_names(place, ".qwen") or ["QWEN.md", "AGENTS.md"]
        is_trusted, in_git = self.trusts(place), os.path.exists(place.root / ".git")
        folders = [place.root.parent, *place.from_root] if in_git else place.from_top
        yield from place.matching(context_files(*names), folders * is_trusted)
        yield from place.matching(_AT_THE_ROOT, [place.root] * is_trusted)

    def trusts(self, place: plugin.Place) -> bool:
        keys = ("security", "folderTrust", "enabled")
        asks = plugin.read_config(place.profile.root / "settings.json", *keys, has_comments=True)
        return not (asks and is_distrusted(place, "QWEN_CODE_TRUSTED_FOLDERS_PATH"))

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        wiring, env = request.wiring.for_every_launch, request.wiring.launch_env
        if not request.standalone:
            return plugin.LaunchPlan(request.args, env, enforces_access=True)
        servers = {"mcpServers": {wiring.server_name: _server(wiring)}}
        given = (
            request.machine.env.get(places.SYSTEM_SETTINGS) or "/launch.json"
        )  # or an outer launch's
        has_file = any(os.path.exists(f"{each}/settings.json") for each in places.ADMINISTRATORS)
        if has_file or not given.endswith("/launch.json"):  # ours would replace the administrator's
            args = [f"--mcp-config={json.dumps(servers)}", *request.args]
            limits = ["hooks or settings beside an administrator's"]
            return plugin.LaunchPlan(args, env, limits=limits, enforces_access=True)
        settings = servers | {
            "$version": _SETTINGS_VERSION,
            "hooks": {event: [_hooks(wiring, event)] for event in _EVENTS},
            "permissions": {"allow": [f"mcp__{wiring.server_name}"]},
            "memory": dict.fromkeys(_OWN_MEMORY, False),
        }
        env |= {places.SYSTEM_SETTINGS: str(request.files_folder / "launch.json")}
        files = {"launch.json": json.dumps(settings)}
        return plugin.LaunchPlan(request.args, env, files=files, enforces_access=True)

    def note_stores(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return stores.find(profile, folders)

    def watched_folders(self, profile: plugin.Profile) -> Iterable[Path]:
        return stores.watched(profile)

    def render_note(self, note: plugin.OutgoingNote, existing: str | None) -> str:
        return note.with_front_matter(existing)

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        if plugin.read_config(profile.root / "settings.json", "disableAllHooks", has_comments=True):
            message = "Qwen Code's settings turn all hooks off, so it gets no pack and no guard."
            yield plugin.Attention("override", message)
        yield from server_filter_problems(self.title, profile.root / "settings.json")
        for file in (folder / ".qwen/settings.json" for folder in folders):
            if plugin.read_config(file, "memory", _OWN_MEMORY[0], has_comments=True):
                yield plugin.Attention("override", f"{file} turns Qwen Code's own memory on again.")


def _server(wiring: plugin.Wiring) -> dict[str, Any]:
    index = [] if wiring.is_for_older_than(_LATE_INSTRUCTIONS_SINCE) else ["--index"]
    return wiring.server_entry | {"args": [*wiring.server_args, *index], "alwaysLoadTools": True}


def _hooks(wiring: plugin.Wiring, event: str) -> dict[str, Any]:
    matcher = {"matcher": f"^(?:{_MATCHERS[event]})$"} if event in _MATCHERS else {}
    more = ["--index"] if wiring.is_for_older_than(_LATE_INSTRUCTIONS_SINCE) else []
    # Older ones take no seconds.
    return matcher | wiring.hook_group(event, per_second=1000, more=more, is_named=True)


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Qwen()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return QwenModel.named(setting, machine)
