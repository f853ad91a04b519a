"""The three-way comparison of a note and its memory, which both directions share."""

from __future__ import annotations

import json
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.notes.records import Note
from fleet_memory.core.memory import Content, Link, Memory
from fleet_memory.store.ledger import TransferBase

RESOLVE = "`fleet-memory conflicts` shows both."


class Changed(Enum):
    NEITHER = auto()
    NOTE = auto()
    MEMORY = auto()
    BOTH = auto()
    ALIKE = auto()
    """The note and the memory match again, and only the ledger is out of date."""


def as_written(memory: Memory) -> Memory:
    """Return a memory as its note states it, which is with the description that agents get."""
    return memory._replace(description=memory.headline)


def compare(note: Note, memory: Memory, transfer_base: TransferBase) -> Changed:
    note_changed = note.hash != transfer_base.source_hash
    memory_changed = memory.content.note_hash != transfer_base.memory_hash
    if not (note_changed or memory_changed):
        return Changed.NEITHER
    forms = (each.content.note_hash for each in (memory, as_written(memory)))
    if not note.problem and note.content.note_hash in forms:
        return Changed.ALIKE
    if note_changed and memory_changed:
        return Changed.BOTH
    return Changed.NOTE if note_changed else Changed.MEMORY


def transfer_base_of(
    note: Note, memory: Memory, source: str, folder: Path, ours: bool = False
) -> TransferBase:
    hashes = (note.hash, memory.content.note_hash)
    return TransferBase(note.key, memory.id, source, str(folder), *hashes, ours)


class NoteMetadata(NamedTuple):
    pinned: bool = False
    links: tuple[Link, ...] = ()

    @classmethod
    def load(cls, saved: str) -> NoteMetadata:
        pinned, links = json.loads(saved) if saved else (False, ())
        return cls(pinned, tuple(map(Link._make, links)))

    def dump(self) -> str:
        return json.dumps(self) if any(self) else ""

    def merged_into(self, content: Content, agreed: NoteMetadata) -> Content:
        """Apply only the note's changes since `agreed`, so that pins and links made here stay."""
        known = set(agreed.links)
        dropped = known - set(self.links)
        added = (link for link in self.links if link not in known)
        links = [*(link for link in content.links if link not in dropped), *added]
        pinned = content.pinned if self.pinned == agreed.pinned else self.pinned
        return content._replace(pinned=pinned, links=tuple(dict.fromkeys(links)))


def ties_of(memory: Memory) -> str:
    return NoteMetadata(memory.pinned, memory.links).dump()
