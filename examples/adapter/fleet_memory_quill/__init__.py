"""The adapter for Quill, an invented agent.

Quill reads `~/.quill/config.toml` and `~/.quill/RULES.md`, and keeps its own notes in each
project's `.quill/notes`.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory.plugin import (
    Agent,
    Append,
    ConfigFile,
    Dialect,
    Entry,
    FileEdit,
    FrontMatter,
    Machine,
    NoteFile,
    NoteStore,
    OutgoingNote,
    Profile,
    SetKey,
    Wiring,
    hookimpl,
)


class Quill(Agent):
    name = "quill"
    title = "Quill"
    program = "quill"
    writes_back = True
    dialect = Dialect(context_path=("context",), event_path=(), context_cap=4_000)

    def profile(self, machine: Machine) -> Profile:
        return Profile(machine.home / ".quill", machine.home)

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        server = {"command": wiring.server_command, "args": wiring.server_args}
        yield NoteFile(profile.root / "RULES.md", wiring.note)
        yield ConfigFile(
            profile.root / "config.toml",
            [
                Entry(("servers", wiring.server_name), server),
                Append(("hooks", "on_start"), wiring.hook_command("SessionStart")),
                SetKey(("notes", "enabled"), False),
            ],
        )

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        return [NoteStore(folder / ".quill" / "notes", folder, loaded=True) for folder in folders]

    def render_note(self, note: OutgoingNote, existing: str | None) -> str:
        memory = note.memory
        fields = {"name": memory.name, "description": memory.description, "type": memory.type}
        return FrontMatter().updated(fields).document(memory.body)


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Quill()]
