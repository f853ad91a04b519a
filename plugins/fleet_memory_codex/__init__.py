"""The adapter for Codex."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import with_input
from fleet_memory_codex import instructions, launching, memories, settings, trust
from fleet_memory_codex.launching import DIALECT, HOOK_EVENTS, hook_group
from fleet_memory_codex.one_shot import CodexModel
from fleet_memory_codex.transcript import CodexTranscripts

_SKILL = """---
name: fleet-memory
description: Show what this session was given and saved; list, pin, forget or undo
---
"""
_SKILL_POLICY = "policy:\n  allow_implicit_invocation: false"


class Codex(plugin.Agent):
    name = "codex"
    title = "Codex"
    instruction_files = instructions.OWN
    versions = plugin.Versions("0.142.5", "0.177.3", "@openai/codex")
    hook_advice = "Start Codex in a terminal, and trust our hooks when it asks or with /hooks."
    program = "codex"
    takes_exports = True
    prompt_characters = 40_000
    passed_variables = ("HOME", "PATH", "LANG", "TMPDIR")
    transcripts = CodexTranscripts()
    dialect = DIALECT

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        return plugin.Profile(machine.folder("CODEX_HOME") or machine.home / ".codex", machine.home)

    def is_installed(self, machine: plugin.Machine) -> bool:
        return bool(machine.folder("CODEX_HOME")) or super().is_installed(machine)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        hooks = [
            plugin.Append(("hooks", event), hook_group(wiring, event)) for event in HOOK_EVENTS
        ]
        yield plugin.ConfigFile(profile.root / "hooks.json", hooks)
        yield plugin.NoteFile(settings.instruction_file(profile), wiring.note)
        skill, purpose = profile.root / "skills/fleet-memory", "add the $fleet-memory command"
        skill_text = _SKILL + wiring.command_text
        yield plugin.OwnFile(skill / "SKILL.md", skill_text, "<!-- {} -->", purpose)
        policy_file = skill / "agents/openai.yaml"
        yield plugin.OwnFile(policy_file, _SKILL_POLICY, "# {}", "hide it from the model")
        server = ("mcp_servers", wiring.server_name)
        edits: list[plugin.Entry | plugin.SetKey] = [
            plugin.Entry(server, launching.server_entry(wiring)),
            plugin.SetKey(("features", "memories"), False),
            plugin.SetKey(("features", "memory_tool"), False, only_if_present=True),
            # These two hold even where a project or profile enables the feature again.
            plugin.SetKey(("memories", "use_memories"), False),
            plugin.SetKey(("memories", "generate_memories"), False),
        ]
        receipt = (*server, "env", "FLEET_MEMORY_REPLACED")
        purpose = "add the memory server, turn its own memory off"
        yield plugin.ConfigFile(
            profile.root / "config.toml", edits, receipt=receipt, purpose=purpose
        )

    def leftovers(self, profile: plugin.Profile) -> Iterable[tuple[Path, tuple[str, ...]]]:
        config = profile.root / "config.toml"
        return [(config, ("hooks", "state", key)) for key in trust.keys_of_our_hooks(profile)]

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        return instructions.loaded(place)

    def trusts(self, place: plugin.Place) -> bool:
        return instructions.is_trusted(place)

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        return launching.plan(request)

    def find_stores(
        self, machine: plugin.Machine, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return self._stores_in(self.profile(machine).root)

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[plugin.NoteStore]:
        return self._stores_in(path) or [memories.store_at(path)]

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        return memories.read(store)

    def export_folder(self, machine: plugin.Machine) -> Path | None:
        folder = self._memory_folder(self.profile(machine).root)
        return folder if self.is_installed(machine) else None

    def _memory_folder(self, root: Path) -> Path:
        is_v2 = plugin.read_config(root / "config.toml", "memories", "version") == "v2"
        return root / memories.ROOTS[is_v2]

    def note_path(self, note: plugin.OutgoingNote) -> str:
        return memories.note_path(note)

    def render_note(self, note: plugin.OutgoingNote, existing: str | None) -> str:
        return memories.render(note, existing)

    def _stores_in(self, root: Path) -> list[plugin.NoteStore]:
        return [memories.store_at(root / name) for name in memories.ROOTS if (root / name).is_dir()]

    def remarks(self, profile: plugin.Profile, moment: plugin.Moment) -> Iterable[plugin.Attention]:
        if moment != "on":
            return
        folder = self._memory_folder(profile.root)
        features = plugin.read_config(profile.root / "config.toml", "features")
        is_on = isinstance(features, dict) and any(map(features.get, ("memories", "memory_tool")))
        kept = [each.folder for each in self._stores_in(profile.root)] or [folder] * is_on
        if kept:
            message = f"Codex's own memories stay behind in {' and '.join(map(str, kept))}"
            step = "`fleet-memory import codex` brings them in."
            yield plugin.Attention("stays_behind", f"{message}, untouched. {step}")
        if (summary := folder / "memory_summary.md").is_file():
            save = "fleet-memory save codex-summary --scope user --description Summary --body -"
            yield plugin.Attention(
                "stays_behind",
                "So does the summary that it loaded, which no import takes. To keep it: "
                f"`{with_input(save, summary)}`, then `fleet-memory pin codex-summary`.",
            )

    def hook_trust(self, profile: plugin.Profile) -> plugin.HookTrust:
        return trust.standing(profile)

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        yield from settings.rejections(profile)
        yield from settings.overrides(profile, folders)


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Codex()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return CodexModel.named(setting, machine)
