"""The interfaces of sources and agents. Their methods only describe; the host does the writing."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fleet_memory.adapters.instructions import Loaded, Place
from fleet_memory.adapters.launch import LaunchPlan, LaunchRequest
from fleet_memory.adapters.machine import Machine, Profile
from fleet_memory.adapters.notes.folder import read_notes
from fleet_memory.adapters.notes.records import IndexFile, Note, NoteStore, OutgoingNote
from fleet_memory.adapters.transcripts import Transcripts
from fleet_memory.adapters.versions import Versions
from fleet_memory.adapters.wiring import Wiring
from fleet_memory.configedit.edits import FileEdit
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import Attention
from fleet_memory.core.instruction_files import InstructionFiles
from fleet_memory.core.memory import Subagent
from fleet_memory.core.names import slug

HookTrust = Literal["trusted", "new", "changed"]
Moment = Literal["on", "status", "off"]


class Source:
    """Something that notes can be imported from. It describes them and writes nothing."""

    name: str
    """The name used in commands: lower-case letters, digits and `-`."""
    title: str
    index_file: IndexFile | None = None
    is_one_file: bool = False
    """Whether a store is a file rather than a folder."""
    takes_a_file: bool = False
    """Whether the user may name one note in place of a folder. `store.folder` is then that file."""
    is_one_memory: bool = True
    """Whether its stores together are one program's memory.

    If not, the user must name the store to import, and may import it into several scopes.
    """
    keeps_ties: bool = False
    """Whether its notes have links or pins."""
    takes_exports: bool = False
    """Whether `export` can write memories of every scope into one store, using `render_note`."""

    def find_stores(self, machine: Machine, folders: Sequence[Path]) -> Iterable[NoteStore]:
        """Return this machine's stores, without reading a note. `folders` are working copies."""
        return ()

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[NoteStore]:
        """Return the stores at a path the user gave; by default, one of the current project."""
        return [NoteStore(path)]

    def read(self, store: NoteStore) -> Iterable[Note]:
        """Return the notes in a store; by default, its Markdown files."""
        return read_notes(store.folder, self.index_file)

    def export_folder(self, machine: Machine) -> Path | None:
        """Return the folder that `export` writes to if the user names no path."""
        return None

    def note_path(self, note: OutgoingNote) -> str:
        """Return a new note's path, relative to its store's folder. The host makes it unique."""
        return f"{slug(note.memory.name)}.md"

    def render_note(self, note: OutgoingNote, existing: str | None) -> str:
        """Render a memory in the source's note format. `existing` is the text it replaces."""
        raise NotImplementedError


@dataclass(frozen=True)
class LiveSession:
    pid: int
    started: float


class Agent(Source):
    program: str
    """The command that starts the agent."""
    versions: Versions = Versions()
    dialect: Dialect = Dialect()
    transcripts: Transcripts | None = None
    """The transcript reader. Without one, no conversation is logged and reads are not tracked."""
    writes_back: bool = False
    """Whether `off` writes memories into the agent's own note stores, using `render_note`."""
    passed_variables: tuple[str, ...] | None = None
    """The only environment variables that reach its servers and hooks; None if all do."""
    windows_shell: Literal["", "powershell", "cmd"] = ""
    """What runs its hooks on Windows. If named, a hook's command is one text for every system."""
    expands_variables: bool = False
    """Whether it replaces `$NAME` in its config before a shell sees the text, as `doctor` must."""
    sandbox_flag: str = ""
    """The flag that lets its sandbox write to one more folder, if our server runs inside that."""
    prompt_characters: int = 8_000
    """The most characters that the index may take up in a launch's system prompt."""
    instruction_files: tuple[InstructionFiles, ...] = ()
    """The instruction files that are written for it, which other agents are then given too."""
    lacks: tuple[str, ...] = ()
    """What it cannot do that other agents can, for `status`. Each completes "It has no ..."."""
    hook_advice: str = "Start it without flags or settings that turn hooks off."
    """One sentence on what to do if a session ran without our hooks."""
    chat_key_variable: str | None = None
    """The variable that may hold the server's key. Set it if `run --server URL` is supported."""

    @property
    def is_guarded(self) -> bool:
        has_evidence = self.transcripts and self.transcripts.gives_evidence
        return self.dialect.reports_calls or bool(has_evidence)

    def profile(self, machine: Machine) -> Profile:
        """Return the profile that the agent would use in this environment, existing or not."""
        raise NotImplementedError

    def find_program(self, machine: Machine) -> Path | None:
        return machine.which(self.program)

    def downloaded_versions(self, machine: Machine) -> Iterable[str]:
        """Return the updates that its program would start in its own place, if they are newer."""
        return ()

    def is_installed(self, machine: Machine) -> bool:
        return os.path.isdir(self.profile(machine).root) or bool(self.find_program(machine))

    def config_edits(self, profile: Profile, wiring: Wiring) -> Iterable[FileEdit]:
        """Return the edits for `on`, in order. Put the one that disables native memory last."""
        return ()

    def config_variables(self, folder: Path) -> Mapping[str, str]:
        """Return the placeholders the agent expands in server arguments when run in `folder`."""
        return {}

    def mcp_servers(self, profile: Profile, folder: Path) -> Iterable[str]:
        """Return the servers that its config names for `folder`, if it has `joined` tools."""
        return ()

    def loaded_instructions(self, place: Place) -> Iterable[Loaded]:
        """Return the instruction files, anyone's, that a session loads itself. Hooks call it."""
        return place.matching(self.instruction_files, place.from_root)

    def trusts(self, place: Place) -> bool:
        """Return False if it runs our hooks in this folder, yet takes no instructions from it."""
        return True

    def launch(self, request: LaunchRequest) -> LaunchPlan:
        """Plan how to start the agent with our memory. Called while on, or to limit access."""
        return LaunchPlan(request.args, limits=request.all_that_needs_config())

    def note_stores(self, profile: Profile, folders: Sequence[Path]) -> Iterable[NoteStore]:
        """Return the agent's own note stores, which the switch imports automatically.

        `folders` are the known working copies. Stores that only the `import` command should bring
        in belong in `find_stores`.
        """
        return ()

    def leftovers(self, profile: Profile) -> Iterable[tuple[Path, tuple[str, ...]]]:
        """Return the config keys that the agent added about our entries, as (file, key path).

        Each file is one that we edit. `off` removes these keys too.
        """
        return ()

    def subagent(self, profile: Profile, folder: Path, kind: str) -> Subagent:
        """Describe the subagents of this type, as a session in `folder` starts them."""
        return Subagent(self.name, kind)

    def subagent_stores(self, profile: Profile, folder: Path) -> Iterable[NoteStore]:
        """Return the note stores of the subagents available in `folder`. Called from a hook."""
        return ()

    def watched_folders(self, profile: Profile) -> Iterable[Path]:
        """Return the folders in which new note stores may appear."""
        return ()

    def live_sessions(self, profile: Profile) -> Iterable[LiveSession]:
        """Return running sessions. Those started before `on` get a final import when they end."""
        return ()

    def user_memory_file(self, profile: Profile) -> Path | None:
        """Return the path of a file that we may create and the agent loads in every project."""
        return None

    def remarks(self, profile: Profile, moment: Moment) -> Iterable[Attention]:
        """Return the messages to show the user at `on`, at `status` while on, or at `off`."""
        return ()

    def hook_trust(self, profile: Profile) -> HookTrust | None:
        """Return where our hooks stand with an agent that asks before it runs any; else None."""
        return None

    def problems(self, profile: Profile, folders: Sequence[Path]) -> Iterable[Attention]:
        """Return what defeats our edits: an override, or a config that the agent would reject."""
        return ()
