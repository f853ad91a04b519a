from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    Append,
    Attention,
    ConfigFile,
    Dialect,
    Entry,
    FileEdit,
    Machine,
    NoteFile,
    Profile,
    SetKey,
    Wiring,
)
from fleet_memory_codex import settings

HOOK_EVENTS = ("SessionStart",)


class Codex(Agent):
    name = "codex"
    title = "Codex"
    dialect = Dialect(session_meta="sessionId", context_cap_bytes=10_000)

    def profiles(self, machine: Machine) -> Iterable[Profile]:
        moved = machine.folder("CODEX_HOME")
        root = moved or machine.home / ".codex"
        if moved or root.is_dir() or machine.which("codex"):
            yield Profile(root, machine.home)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        yield ConfigFile(
            profile.root / "hooks.json",
            [Append(("hooks", event), wiring.hook_group(event)) for event in HOOK_EVENTS],
        )
        yield NoteFile(settings.instruction_file(profile), wiring.note)
        server = ("mcp_servers", wiring.server_name)
        fields = {
            "command": wiring.server_command,
            "args": wiring.server_args,
            "default_tools_approval_mode": "approve",
            "omit_tools_from": ["deferred"],  # else a known model is not told the tools' names
        }
        yield ConfigFile(
            profile.root / "config.toml",
            [
                Entry(server, fields),
                SetKey(("features", "memories"), False),
                SetKey(("features", "memory_tool"), False, only_if_present=True),
                # These two hold even where a project or profile enables the feature again.
                SetKey(("memories", "use_memories"), False),
                SetKey(("memories", "generate_memories"), False),
            ],
            receipt=(*server, "env", "FLEET_MEMORY_REPLACED"),
        )

    def remarks(self, profile: Profile) -> Iterable[Attention]:
        yield Attention(
            "stays_behind",
            f"Codex's own memories ({profile.root / 'memories'}) are neither imported nor written "
            "back: they stay behind, untouched, until `off`.",
        )
        yield Attention(
            "hook_trust",
            "Codex will ask once whether to trust the fleet-memory hooks. Until you do, its "
            "sessions have the memory tools but start without the index.",
        )

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        return settings.overrides(profile, folders)
