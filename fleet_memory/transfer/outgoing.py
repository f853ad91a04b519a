"""What a source is told of a memory that it is to write."""

from __future__ import annotations

import os
from collections.abc import Collection

from fleet_memory.core.memory import Link, Memory, Place
from fleet_memory.host.notes.records import OutgoingNote
from fleet_memory.store.store import Store


class Outgoing:
    def __init__(self, store: Store, viewer: str | None, here: Collection[Place] | None) -> None:
        """`here` are the places that the current folder sees, if that matters."""
        self._store = store
        self._viewer = viewer
        self._here = here

    def note_for(self, memory: Memory) -> OutgoingNote:
        linked = ((relation, self._store.records.get(id_)) for relation, id_ in memory.links)
        links = tuple(
            Link(relation, record.memory.name)
            for relation, record in linked
            if record and record.memory.visible_to(self._viewer)
        )
        folders = self._store.projects.working_copies(memory.place.owner)
        folder = next(filter(os.path.isdir, folders), folders[0] if folders else None)
        return OutgoingNote(memory, links, folder, self._here is None or memory.place in self._here)
