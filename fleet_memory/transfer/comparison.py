"""The three-way comparison that both directions share."""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path

from fleet_memory.adapters.notes.records import Note
from fleet_memory.core.memory import Memory
from fleet_memory.store.ledger import TransferBase

RESOLVE = "`fleet-memory conflicts` shows both."


class Changed(Enum):
    NEITHER = auto()
    NOTE = auto()
    MEMORY = auto()
    BOTH = auto()
    ALIKE = auto()
    """The note and the memory match again, and only the ledger is out of date."""


def compare(note: Note, memory: Memory, transfer_base: TransferBase) -> Changed:
    note_changed = note.hash != transfer_base.source_hash
    memory_changed = memory.content.note_hash != transfer_base.memory_hash
    if not (note_changed or memory_changed):
        return Changed.NEITHER
    if not note.problem and note.content.note_hash == memory.content.note_hash:
        return Changed.ALIKE
    if note_changed and memory_changed:
        return Changed.BOTH
    return Changed.NOTE if note_changed else Changed.MEMORY


def agreed(
    note: Note, memory: Memory, source: str, folder: Path, ours: bool = False
) -> TransferBase:
    return TransferBase(
        note.key, memory.id, source, str(folder), note.hash, memory.content.note_hash, ours
    )
