"""The result of comparing notes with memories: a status for each item."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fleet_memory.adapters.notes.records import Note
from fleet_memory.core.errors import Attention, NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.names import name_key
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import counted, storable
from fleet_memory.store.index_entries import IndexEntry
from fleet_memory.store.ledger import TransferBase
from fleet_memory.transfer.comparison import RESOLVE
from fleet_memory.transfer.targets import Target

Progress = Callable[[int, int], None]
"""A callback given the items done and their total. It may raise to stop between batches."""


class ItemStatus(StrEnum):
    NEW = "new"
    UPDATE = "update"
    UNCHANGED = "unchanged"
    CONFLICT = "conflict"
    FORGOTTEN = "forgotten"
    """On import, the note stays out; on write-back, it is removed."""
    SECRET = "secret"
    NEEDS_CONFIRMATION = "needs_confirmation"
    INVALID = "invalid"


WRITING = (ItemStatus.NEW, ItemStatus.UPDATE, ItemStatus.FORGOTTEN)
_FAULTY = (ItemStatus.SECRET, ItemStatus.INVALID)


@dataclass
class Item:
    name: str
    status: ItemStatus
    path: Path | None = None
    detail: str = ""
    memory: Memory | None = None
    note: Note | None = None
    content: Content | None = None
    """What an import would store."""
    transfer_base: TransferBase | None = None
    """The ledger's entry that this item was judged by."""
    disputed: bool = False
    """Whether its path or some lines were forgotten but its text is new, so the user decides."""
    caveat: str = ""
    """A warning for the user that did not prevent the transfer."""
    caveat_is_about_index: bool = False
    is_index_only: bool = False
    """Whether a write-back changes only the index for it, and no note file."""
    forgotten_id: str = ""
    """The id of the forgotten memory that blocks this note's import."""

    @property
    def key(self) -> str:
        """The key that identifies this item within its plan."""
        if self.note:
            return self.note.key
        return self.memory.id if self.memory else str(self.path)

    @property
    def needs_a_decision(self) -> bool:
        return self.disputed or self.status is ItemStatus.CONFLICT

    @property
    def is_new_or_updated(self) -> bool:
        return self.status in (ItemStatus.NEW, ItemStatus.UPDATE)

    @property
    def is_section(self) -> bool:
        return bool(self.note and self.note.section is not None)

    def mark(self, status: ItemStatus, detail: str = "") -> Item:
        self.status, self.detail = status, detail
        return self

    def mark_conflict(self, cause: str) -> Item:
        return self.mark(ItemStatus.CONFLICT, f"{cause} {RESOLVE}")

    def leave_out(self, reason: str) -> Item:
        return self.mark(ItemStatus.NEEDS_CONFIRMATION, reason)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": storable(mask_secrets(self.name)),
            "status": str(self.status),
            "path": mask_secrets(storable(self.path)) if self.path else None,
            "detail": storable(" ".join(filter(None, (self.detail, self.caveat)))),
            "id": self.memory.id if self.memory else None,
        }


@dataclass
class FolderPlan:
    folder: Path | None
    items: list[Item] = field(default_factory=list)
    remark: str = ""
    is_excluded: bool = False
    destination: str = ""
    """Where an import puts its notes, in words."""
    target: Target | None = None
    entries: Mapping[str, IndexEntry] = field(default_factory=dict)
    """For an import, what the folder's index said of its notes, by key."""


@dataclass
class Plan:
    source: str
    folders: list[FolderPlan] = field(default_factory=list)
    was_stopped: bool = False
    remaining: int = 0
    """The number of items that a stopped import did not reach."""
    attention: list[Attention] = field(default_factory=list)

    @property
    def items(self) -> list[Item]:
        return [item for folder in self.folders for item in folder.items]

    def counts(self) -> Counter[ItemStatus]:
        return Counter(item.status for item in self.items)

    @property
    def fingerprint(self) -> str:
        """A short hash that changes when any of the source's notes does."""
        return digest(json.dumps([(i.key, i.note.hash) for i in self.items if i.note]))[:12]

    @property
    def changes(self) -> set[tuple[object, ...]]:
        """Each change that the plan would make, with the versions of the texts that it involves."""
        changing = (item for item in self.items if item.status in WRITING)
        return {(item.path, item.status, item.name, *_versions(item)) for item in changing}

    def subset(self, keys: Collection[str]) -> Plan:
        folders = (replace(f, items=[i for i in f.items if i.key in keys]) for f in self.folders)
        return replace(self, folders=[folder for folder in folders if folder.items])

    def keys_to_report(self) -> set[str]:
        """Return the keys of the items that the user cannot select, but the result must list."""
        pickable = (ItemStatus.NEW, ItemStatus.UPDATE, ItemStatus.UNCHANGED)
        return {item.key for item in self.items if item.status not in pickable}

    def keys_named(self, patterns: Iterable[str]) -> set[str]:
        """Return the keys of items matching these names or paths, with `*` and `?` wildcards."""
        keys = set()
        for pattern in patterns:
            if found := {item.key for item in self.items if _is_named(item, pattern)}:
                keys |= found
            elif "," in pattern:
                keys |= self.keys_named(filter(None, map(str.strip, pattern.split(","))))
            else:
                raise NotFound(f"No item is named {pattern!r}. --dry-run lists them.")
        return keys

    def left_for_user(self) -> Iterator[Attention]:
        """Yield what needs the user's attention. Items held for the same reason are grouped."""
        yield from self.attention
        for folder in self.folders:
            if folder.remark and folder.items:
                yield Attention("memory_folder", f"Notes are in {folder.folder}: {folder.remark}.")
            held: Counter[str] = Counter()
            for item in folder.items:
                if item.status is ItemStatus.NEEDS_CONFIRMATION:
                    held[item.detail] += 1
                elif item.needs_a_decision or item.status in _FAULTY:
                    yield Attention(str(item.status), f"{_subject(item)}: {item.detail}")
                elif item.caveat:
                    kind = "stale_index" if item.caveat_is_about_index else "caveat"
                    yield Attention(kind, f"{_subject(item)}: {item.caveat}")
            where = f" for {folder.folder}" if folder.folder else ""
            kind = "excluded" if folder.is_excluded else str(ItemStatus.NEEDS_CONFIRMATION)
            for detail, count in held.items():
                yield Attention(kind, f"{counted(count, 'note')}{where} left out: {detail}")


def _versions(item: Item) -> tuple[object, object]:
    return item.note and item.note.hash, item.memory and item.memory.content.note_hash


def _subject(item: Item) -> str:
    return f"{mask_secrets(str(item.path))} ({mask_secrets(item.name)})"


def _is_named(item: Item, pattern: str) -> bool:
    names = [item.name, *([item.path.name, item.path.stem] if item.path else [])]
    wanted = name_key(pattern).replace("[", "[[]")
    by_path = item.path and f"/{item.path.as_posix()}".endswith(f"/{Path(pattern).as_posix()}")
    return bool(by_path) or any(fnmatchcase(name_key(name), wanted) for name in names)
