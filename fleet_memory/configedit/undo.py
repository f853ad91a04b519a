"""The record of our edits to a file, and taking them out after others have changed it.

A record has our own changes and hashes, never a copy of the file.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fleet_memory.configedit.apply import UndoStep, find_item
from fleet_memory.configedit.draft import ConfigDraft, Splice
from fleet_memory.configedit.edits import AgentLock
from fleet_memory.configedit.values import ABSENT, dotted, same, to_json, without
from fleet_memory.core.ids import digest


def file_hash(data: bytes | None) -> str:
    return "" if data is None else digest(data)


@dataclass
class UndoRecord:
    target: str
    """The config file's real path, with symlinks resolved."""
    suffix: str
    """`.json`, `.jsonc`, `.toml`, `.md` for a note, or `own` for a whole file."""
    owners: dict[str, str] = field(default_factory=dict)
    """Each profile that needs these edits, with its own path to the file."""
    steps: list[UndoStep] = field(default_factory=list)
    splices: list[Splice] | None = None
    """The splices that restore the exact bytes, valid while the file's hash is `hash_after`."""
    hash_before: str = ""
    hash_after: str = ""
    created: bool = False
    made_folders: list[str] = field(default_factory=list)
    lock: list[str] = field(default_factory=list)
    previous: str | None = None
    """The previous record, as JSON. It applies if this record's write never reached the file."""

    @property
    def agent_lock(self) -> AgentLock | None:
        if not self.lock:
            return None
        return AgentLock(Path(self.lock[0]), "mkdir" if self.lock[1] == "mkdir" else "flock")

    def dumps(self) -> str:
        return json.dumps(asdict(self), default=str)

    @classmethod
    def loads(cls, saved: str) -> UndoRecord:
        fields: dict[str, Any] = json.loads(saved)
        fields["steps"] = [
            UndoStep(kind, tuple(path), ours, tuple(earlier))
            for kind, path, ours, earlier in fields["steps"]
        ]
        return cls(**fields)

    def as_of(self, data: bytes | None) -> UndoRecord | None:
        """The record that describes the file as it is; None if nothing of ours is in it."""
        if self.hash_before != self.hash_after and file_hash(data) == self.hash_before:
            return UndoRecord.loads(self.previous) if self.previous else None
        return self


def undo(draft: ConfigDraft, steps: list[UndoStep]) -> None:
    for step in steps:
        current = draft.get(step.path)
        if current is ABSENT:
            continue
        if step.kind == "restore" and same(current, step.ours):  # else the user has chosen since
            _restore(draft, step)
        elif step.kind == "drop":
            while draft.get(step.path) is not ABSENT:
                draft.delete(step.path)
            draft.changes.append(f"- {dotted(step.path)}")
        elif step.kind == "drop_item" and isinstance(current, list):
            while found := find_item(draft.get(step.path), step.ours):
                draft.delete((*step.path, *found))
                draft.changes.append(f"- our item in {dotted(step.path)}")
    made = (step.path for step in steps if step.kind == "prune")
    for path in sorted(made, key=len, reverse=True):
        if draft.get(path) in ({}, []):
            draft.delete(path)
    defaults = [step.path for step in steps if step.kind == "drop_if_alone"]
    if not without(draft.parsed(), defaults):
        for path in defaults:
            draft.delete(path)


def _restore(draft: ConfigDraft, step: UndoStep) -> None:
    if not step.earlier:
        draft.delete(step.path)
        draft.changes.append(f"- {dotted(step.path)}")
    elif not same(step.earlier[0], step.ours):
        draft.set(step.path, step.earlier[0])
        draft.changes.append(f"~ {dotted(step.path)} = {to_json(step.earlier[0])}")
