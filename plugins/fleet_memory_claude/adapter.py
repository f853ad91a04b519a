from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    AgentLock,
    Append,
    Attention,
    ConfigFile,
    Dialect,
    Entry,
    FileEdit,
    IndexFile,
    Machine,
    Memory,
    NoteFile,
    NoteStore,
    Profile,
    SetKey,
    Wiring,
    split_front_matter,
)
from fleet_memory_claude import settings, stores

HOOK_EVENTS = ("SessionStart",)


class Claude(Agent):
    name = "claude"
    title = "Claude Code"
    index_file = IndexFile("MEMORY.md", lines=200, characters=25_000)
    writes_back = True
    dialect = Dialect(
        folder_variables=("CLAUDE_PROJECT_DIR",),
        session_variable="CLAUDE_CODE_SESSION_ID",
        pid_variable="CLAUDE_PID",
    )

    def profiles(self, machine: Machine) -> Iterable[Profile]:
        moved = machine.folder("CLAUDE_CONFIG_DIR")
        root = moved or machine.home / ".claude"
        state_file = (moved or machine.home) / ".claude.json"
        details = {"state_file": str(state_file)}
        if moved and (pinned := machine.env.get("CLAUDE_CODE_PROJECT_DIR_NAME")):
            details["project_folder"] = pinned
        if moved or root.is_dir() or state_file.exists() or machine.which("claude"):
            yield Profile(root, machine.home, details)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        state_file = Path(profile.details["state_file"])
        server = {
            "type": "stdio",
            "command": wiring.server_command,
            "args": wiring.server_args,
            "alwaysLoad": True,  # else the tools hide behind a search tool
        }
        yield ConfigFile(
            state_file,
            [Entry(("mcpServers", wiring.server_name), server)],
            lock=AgentLock(state_file.with_name(f"{state_file.name}.lock"), "mkdir"),
        )
        yield NoteFile(profile.root / "CLAUDE.md", wiring.note)
        yield ConfigFile(
            profile.root / "settings.json",
            [
                *(Append(("hooks", event), wiring.hook_group(event)) for event in HOOK_EVENTS),
                Append(("permissions", "allow"), f"mcp__{wiring.server_name}"),
                SetKey(("autoMemoryEnabled",), False),
                # The setting alone loses to any project's setting, and to the shell's variable.
                SetKey(("env", settings.OFF_VARIABLE), "1"),
            ],
            receipt=("env", "FLEET_MEMORY_REPLACED"),
        )

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        return stores.find(profile, folders)

    def render_note(self, memory: Memory, existing: str | None) -> str:
        front = split_front_matter(existing or "")[0]
        fields: dict[str, object] = {"name": memory.name, "description": memory.description}
        if "type" in front:
            fields["type"] = memory.type
        if "type" not in front or "type" in front.nested("metadata"):
            fields["metadata"] = {"type": memory.type}
        return front.updated(fields).document(f"\n{memory.content.plain_body}")

    def user_memory_file(self, profile: Profile) -> Path | None:
        return profile.root / "rules" / "fleet-memory-user.md"

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        return settings.overrides(profile, [*folders, *stores.recorded_folders(profile)])
