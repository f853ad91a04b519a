from __future__ import annotations

from collections.abc import Iterable

from fleet_memory.host.notes.folder import read_notes
from fleet_memory.host.notes.records import IndexFile, Note, NoteStore


class Source:
    """Something that notes can be imported from. It describes them and writes nothing."""

    name: str
    """As typed in commands: lower-case letters, digits and `-`."""
    title: str
    index_file: IndexFile | None = None

    def read(self, store: NoteStore) -> Iterable[Note]:
        """The notes in a store; by default, its Markdown files."""
        return read_notes(store.folder, self.index_file)
