"""The adapter for Claude Code."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import is_running
from fleet_memory_claude import instructions, launching, settings, stores, subagents
from fleet_memory_claude.launching import DIALECT, HOOK_EVENTS, hook_group
from fleet_memory_claude.one_shot import ClaudeModel
from fleet_memory_claude.transcript import ClaudeTranscripts

_BOOKKEEPING = ("type", "node_type", "originsessionid", "modified")
"""The front matter keys that Claude Code writes for its own bookkeeping."""
_COMMAND = """---
description: Show what this session was given and saved; list, pin, forget or undo
argument-hint: "[list | pin NAME | forget NAME | undo]"
disable-model-invocation: true
---
"""


class Claude(plugin.Agent):
    name = "claude"
    title = "Claude Code"
    instruction_files = instructions.OWN
    versions = plugin.Versions("2.1.197", "2.1.358", "@anthropic-ai/claude-code")
    program = "claude"
    index_file = plugin.IndexFile("MEMORY.md", lines=200, characters=25_000)
    writes_back = True
    transcripts = ClaudeTranscripts()
    dialect = DIALECT
    windows_shell = "powershell"

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        moved = machine.folder("CLAUDE_CONFIG_DIR")
        root = moved or machine.home / ".claude"
        details = {
            "state_file": str((moved or machine.home) / ".claude.json"),
            "instructions": str(settings.instruction_file(machine, root)),
        }
        if moved and (pinned := machine.env.get("CLAUDE_CODE_PROJECT_DIR_NAME")):
            details["project_folder"] = pinned
        details |= {
            name: machine.env[name] for name in settings.MOVING_VARIABLES & set(machine.env)
        }
        return plugin.Profile(root, machine.home, details)

    def is_installed(self, machine: plugin.Machine) -> bool:
        has_state = os.path.exists(self.profile(machine).details["state_file"])
        is_moved = machine.folder("CLAUDE_CONFIG_DIR") is not None
        return is_moved or has_state or super().is_installed(machine)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        state_file = Path(profile.details["state_file"])
        server = plugin.Entry(("mcpServers", wiring.server_name), launching.server_entry(wiring))
        lock = plugin.AgentLock(state_file.with_name(f"{state_file.name}.lock"), "mkdir")
        yield plugin.ConfigFile(state_file, [server], lock)
        yield plugin.NoteFile(Path(profile.details["instructions"]), wiring.note)
        command, purpose = _COMMAND + wiring.command_text, "add the /fleet-memory command"
        command_file = profile.root / "commands/fleet-memory.md"
        yield plugin.OwnFile(command_file, command, "<!-- {} -->", purpose)
        edits: list[plugin.Append | plugin.SetKey] = [
            *(plugin.Append(("hooks", event), hook_group(wiring, event)) for event in HOOK_EVENTS),
            plugin.Append(("permissions", "allow"), f"mcp__{wiring.server_name}"),
            plugin.SetKey(("autoMemoryEnabled",), False),
            # The setting alone loses to any project's setting, and to the shell's variable.
            plugin.SetKey(("env", settings.OFF_VARIABLE), "1"),
        ]
        receipt = ("env", "FLEET_MEMORY_REPLACED")
        purpose = "add hooks, allow our tools, turn its own memory off"
        yield plugin.ConfigFile(
            profile.root / "settings.json", edits, receipt=receipt, purpose=purpose
        )

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        return instructions.loaded(place)

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        return launching.plan(request)

    def watched_folders(self, profile: plugin.Profile) -> Iterable[Path]:
        return [base / "projects" for base in stores.bases(profile)]

    def live_sessions(self, profile: plugin.Profile) -> Iterable[plugin.LiveSession]:
        for file in profile.root.glob("sessions/*.json"):  # key files lie beside these
            match plugin.read_config(file):
                case {"pid": int(pid)} as about if is_running(pid, str(about.get("procStart"))):
                    started = about.get("startedAt")
                    seconds = started / 1000 if isinstance(started, int | float) else 0
                    yield plugin.LiveSession(pid, seconds)

    def note_stores(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        folders = list(dict.fromkeys([*folders, *stores.recorded_folders(profile)]))
        return [*stores.find(profile, folders), *subagents.find_stores(profile, folders)]

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[plugin.NoteStore]:
        return [plugin.NoteStore(path, subagent=subagents.owner_of(path))]

    def subagent(self, profile: plugin.Profile, folder: Path, kind: str) -> plugin.Subagent:
        return subagents.describe(self.name, profile, folder, kind)

    def subagent_stores(self, profile: plugin.Profile, folder: Path) -> Iterable[plugin.NoteStore]:
        return subagents.find_stores(profile, [folder])

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        for note in super().read(store):
            yield plugin.without_properties(note, _bookkeeping(note.content.properties))

    def render_note(self, note: plugin.OutgoingNote, existing: str | None) -> str:
        memory = note.memory
        front = note.front_matter(existing, _bookkeeping(memory.properties))
        fields: dict[str, object] = {"name": memory.name, "description": memory.description}
        if "type" in front and "type" not in plugin.FrontMatter(memory.properties):
            fields["type"] = memory.type
        if "type" not in front or "type" in front.nested("metadata"):
            fields["metadata"] = {"type": memory.type}
        return front.updated(fields).document(f"\n{memory.content.plain_body}")

    def user_memory_file(self, profile: plugin.Profile) -> Path | None:
        return profile.root / "rules" / "fleet-memory-user.md"

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        yield from settings.rejections(profile)
        yield from settings.overrides(profile, [*folders, *stores.recorded_folders(profile)])


def _bookkeeping(properties: str) -> list[str]:
    """Return the front matter keys that hold nothing but Claude Code's own bookkeeping."""
    has_more = set(plugin.FrontMatter(properties).nested("metadata")) - set(_BOOKKEEPING)
    return ["originsessionid", *([] if has_more else ["metadata"])]


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Claude()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return ClaudeModel.named(setting, machine)
