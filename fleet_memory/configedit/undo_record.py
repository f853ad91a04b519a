"""What is kept to undo a file's edits: our own changes and hashes, never a copy of the file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fleet_memory.configedit.apply import UndoStep
from fleet_memory.configedit.draft import Splice
from fleet_memory.configedit.edits import AgentLock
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
