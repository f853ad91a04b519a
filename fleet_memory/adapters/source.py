from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.notes.folder import read_notes
from fleet_memory.adapters.notes.records import IndexFile, Note, NoteStore, OutgoingNote
from fleet_memory.core.names import slug


class Source:
    """Something that notes can be imported from. It describes them and writes nothing."""

    name: str
    """The name used in commands: lower-case letters, digits and `-`."""
    title: str
    index_file: IndexFile | None = None
    is_one_file: bool = False
    """Whether a store is a file rather than a folder."""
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
