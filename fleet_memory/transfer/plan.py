"""The result of comparing notes with memories: a status for each item."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from fleet_memory.core.attention import Attention
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import counted
from fleet_memory.host.notes.records import Note
from fleet_memory.store.ledger import Agreement

Progress = Callable[[int, int], None]
"""Told the items done and their total. It may raise to stop the work between two batches."""


class Status(StrEnum):
    NEW = "new"
    UPDATE = "update"
    UNCHANGED = "unchanged"
    CONFLICT = "conflict"
    FORGOTTEN = "forgotten"
    """On import, the note stays out; on write-back, it is removed."""
    SECRET = "secret"
    NEEDS_CONFIRMATION = "needs_confirmation"
    INVALID = "invalid"


@dataclass
class Item:
    name: str
    status: Status
    path: Path | None = None
    detail: str = ""
    memory: Memory | None = None
    note: Note | None = None
    content: Content | None = None
    """What an import would store."""
    agreement: Agreement | None = None
    """The ledger's entry that this item was judged by."""
    disputed: bool = False
    """Forgotten by its path or some of its lines, but the text is new: the user's call."""
    caveat: str = ""
    """What the user should know although it was carried over."""

    @property
    def needs_a_decision(self) -> bool:
        return self.disputed or self.status is Status.CONFLICT

    def judged(self, status: Status, detail: str = "") -> Item:
        self.status, self.detail = status, detail
        return self

    def to_json(self) -> dict[str, Any]:
        return {
            "name": mask_secrets(self.name),
            "status": str(self.status),
            "path": mask_secrets(str(self.path)) if self.path else None,
            "detail": self.detail,
            "id": self.memory.id if self.memory else None,
        }


@dataclass
class FolderPlan:
    folder: Path | None
    items: list[Item] = field(default_factory=list)
    remark: str = ""


@dataclass
class Plan:
    source: str
    folders: list[FolderPlan] = field(default_factory=list)

    @property
    def items(self) -> list[Item]:
        return [item for folder in self.folders for item in folder.items]

    def counts(self) -> Counter[Status]:
        return Counter(item.status for item in self.items)

    def left_for_user(self) -> Iterator[Attention]:
        """What does not get across. Items held for one reason are listed as one."""
        for folder in self.folders:
            if folder.remark and folder.items:
                yield Attention("memory_folder", f"Notes are in {folder.folder}: {folder.remark}.")
            held: Counter[tuple[str, str]] = Counter()
            for item in folder.items:
                if item.status is Status.NEEDS_CONFIRMATION:
                    held[str(folder.folder or ""), item.detail] += 1
                elif item.needs_a_decision or item.status in (Status.SECRET, Status.INVALID):
                    yield Attention(str(item.status), f"{_subject(item)}: {item.detail}")
                elif item.caveat:
                    yield Attention("stale_index", f"{_subject(item)}: {item.caveat}")
            for (where, detail), count in held.items():
                subject = counted(count, "note") + (f" for {where}" if where else "")
                yield Attention(str(Status.NEEDS_CONFIRMATION), f"{subject} held back: {detail}")


def _subject(item: Item) -> str:
    return f"{mask_secrets(str(item.path))} ({mask_secrets(item.name)})"
