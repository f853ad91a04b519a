"""Any folder of Markdown notes, each named after its file."""

from collections.abc import Iterable
from dataclasses import replace

from fleet_memory.plugin import Note, NoteStore, Source, hookimpl


class Markdown(Source):
    name = "markdown"
    title = "Markdown folder"

    def read(self, store: NoteStore) -> Iterable[Note]:
        for note in super().read(store):
            yield replace(note, content=note.content._replace(name=note.path.stem))


@hookimpl
def fleet_memory_sources() -> Iterable[Source]:
    return [Markdown()]
