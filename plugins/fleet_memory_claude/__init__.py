"""The adapter for Claude Code."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory.adapters.helpers import is_running
from fleet_memory.plugin import (
    Agent,
    AgentLock,
    Append,
    Attention,
    ConfigFile,
    Entry,
    FileEdit,
    FrontMatter,
    IndexFile,
    LaunchPlan,
    LaunchRequest,
    LiveSession,
    Machine,
    Note,
    NoteFile,
    NoteStore,
    OutgoingNote,
    OwnFile,
    Profile,
    SetKey,
    Subagent,
    TextModel,
    Wiring,
    hookimpl,
    read_config,
    without_properties,
)
from fleet_memory_claude import launching, settings, stores, subagents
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


class Claude(Agent):
    name = "claude"
    title = "Claude Code"
    program = "claude"
    index_file = IndexFile("MEMORY.md", lines=200, characters=25_000)
    writes_back = True
    transcripts = ClaudeTranscripts()
    dialect = DIALECT

    def profile(self, machine: Machine) -> Profile:
        moved = machine.folder("CLAUDE_CONFIG_DIR")
        root = moved or machine.home / ".claude"
        details = {
            "state_file": str((moved or machine.home) / ".claude.json"),
            "instructions": str(settings.instruction_file(machine, root)),
        }
        if moved and (pinned := machine.env.get("CLAUDE_CODE_PROJECT_DIR_NAME")):
            details["project_folder"] = pinned
        return Profile(root, machine.home, details)

    def is_installed(self, machine: Machine) -> bool:
        has_state = os.path.exists(self.profile(machine).details["state_file"])
        is_moved = machine.folder("CLAUDE_CONFIG_DIR") is not None
        return is_moved or has_state or super().is_installed(machine)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        state_file = Path(profile.details["state_file"])
        server = Entry(("mcpServers", wiring.server_name), launching.server_entry(wiring))
        lock = AgentLock(state_file.with_name(f"{state_file.name}.lock"), "mkdir")
        yield ConfigFile(state_file, [server], lock)
        yield NoteFile(Path(profile.details["instructions"]), wiring.note)
        command, purpose = _COMMAND + wiring.command_text, "add the /fleet-memory command"
        yield OwnFile(profile.root / "commands/fleet-memory.md", command, "<!-- {} -->", purpose)
        edits: list[Append | SetKey] = [
            *(Append(("hooks", event), hook_group(wiring, event)) for event in HOOK_EVENTS),
            Append(("permissions", "allow"), f"mcp__{wiring.server_name}"),
            SetKey(("autoMemoryEnabled",), False),
            # The setting alone loses to any project's setting, and to the shell's variable.
            SetKey(("env", settings.OFF_VARIABLE), "1"),
        ]
        receipt = ("env", "FLEET_MEMORY_REPLACED")
        purpose = "add hooks, allow our tools, turn its own memory off"
        yield ConfigFile(profile.root / "settings.json", edits, receipt=receipt, purpose=purpose)

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        return launching.plan(request)

    def watched_folders(self, profile: Profile) -> Iterable[Path]:
        return [profile.root / "projects"]

    def live_sessions(self, profile: Profile) -> Iterable[LiveSession]:
        for file in profile.root.glob("sessions/*.json"):  # key files lie beside these
            match read_config(file):
                case {"pid": int(pid)} as about if is_running(pid, str(about.get("procStart"))):
                    started = about.get("startedAt")
                    seconds = started / 1000 if isinstance(started, int | float) else 0
                    yield LiveSession(pid, seconds)

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        folders = list(dict.fromkeys([*folders, *stores.recorded_folders(profile)]))
        return [*stores.find(profile, folders), *subagents.find_stores(profile, folders)]

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[NoteStore]:
        return [NoteStore(path, subagent=subagents.owner_of(path))]

    def subagent(self, profile: Profile, folder: Path, kind: str) -> Subagent:
        return subagents.describe(self.name, profile, folder, kind)

    def subagent_stores(self, profile: Profile, folder: Path) -> Iterable[NoteStore]:
        return subagents.find_stores(profile, [folder])

    def read(self, store: NoteStore) -> Iterable[Note]:
        for note in super().read(store):
            yield without_properties(note, _bookkeeping(note.content.properties))

    def render_note(self, note: OutgoingNote, existing: str | None) -> str:
        memory = note.memory
        front = note.front_matter(existing, _bookkeeping(memory.properties))
        fields: dict[str, object] = {"name": memory.name, "description": memory.description}
        if "type" in front and "type" not in FrontMatter(memory.properties):
            fields["type"] = memory.type
        if "type" not in front or "type" in front.nested("metadata"):
            fields["metadata"] = {"type": memory.type}
        return front.updated(fields).document(f"\n{memory.content.plain_body}")

    def user_memory_file(self, profile: Profile) -> Path | None:
        return profile.root / "rules" / "fleet-memory-user.md"

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        yield from settings.rejections(profile)
        yield from settings.overrides(profile, [*folders, *stores.recorded_folders(profile)])


def _bookkeeping(properties: str) -> list[str]:
    """Return the front matter keys that hold nothing but Claude Code's own bookkeeping."""
    has_more = set(FrontMatter(properties).nested("metadata")) - set(_BOOKKEEPING)
    return ["originsessionid", *([] if has_more else ["metadata"])]


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Claude()]


@hookimpl
def fleet_memory_text_model(setting: str, machine: Machine) -> TextModel | None:
    agent, _, model = setting.partition(":")
    return ClaudeModel(machine, model) if agent == Claude.name else None
