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
    LaunchPlan,
    LaunchRequest,
    Machine,
    Moment,
    NoteFile,
    Profile,
    SetKey,
    Wiring,
)
from fleet_memory_codex import launching, settings
from fleet_memory_codex.launching import HOOK_EVENTS


class Codex(Agent):
    name = "codex"
    title = "Codex"
    program = "codex"
    passed_variables = ("HOME", "PATH", "LANG", "TMPDIR")
    dialect = Dialect(session_meta="sessionId", context_cap_bytes=10_000)

    def profile(self, machine: Machine) -> Profile:
        return Profile(machine.folder("CODEX_HOME") or machine.home / ".codex", machine.home)

    def is_installed(self, machine: Machine) -> bool:
        return bool(machine.folder("CODEX_HOME")) or super().is_installed(machine)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        yield ConfigFile(
            profile.root / "hooks.json",
            [Append(("hooks", event), wiring.hook_group(event)) for event in HOOK_EVENTS],
        )
        yield NoteFile(settings.instruction_file(profile), wiring.note)
        server = ("mcp_servers", wiring.server_name)
        yield ConfigFile(
            profile.root / "config.toml",
            [
                Entry(server, launching.server_entry(wiring)),
                SetKey(("features", "memories"), False),
                SetKey(("features", "memory_tool"), False, only_if_present=True),
                # These two hold even where a project or profile enables the feature again.
                SetKey(("memories", "use_memories"), False),
                SetKey(("memories", "generate_memories"), False),
            ],
            receipt=(*server, "env", "FLEET_MEMORY_REPLACED"),
        )

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        return launching.plan(request)

    def remarks(self, profile: Profile, moment: Moment) -> Iterable[Attention]:
        if moment != "on":
            return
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
        yield from settings.rejections(profile)
        yield from settings.overrides(profile, folders)
