"""Listing and resolving memories' conflicts with an agent's note or with another device."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import Ambiguous, NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content
from fleet_memory.core.names import name_key
from fleet_memory.core.records import FORGOTTEN
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, known_links
from fleet_memory.switch.profiles import ProfileStates
from fleet_memory.sync.conflicts import SyncConflict, resolve_sync_conflict, sync_conflicts
from fleet_memory.transfer import conflict_resolution
from fleet_memory.transfer.conflicted_imports import remembered_importers
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Item, Plan


class Keep(StrEnum):
    OURS = "ours"
    THEIRS = "theirs"
    BOTH = "both"


@dataclass(frozen=True)
class NoteConflict:
    source: str
    folder: Path
    item: Item
    is_forgotten: bool
    writes_to: AgentLink | None
    """The switched-off agent whose notes a resolution is written to at once, if there is one."""

    @property
    def id(self) -> str:
        return digest(self.item.note.key if self.item.note else str(self.item.path))[:8]

    @property
    def name(self) -> str:
        return self.item.name

    @property
    def where(self) -> str:
        return str(self.item.path)

    @property
    def cause(self) -> str:
        return self.item.detail.partition(" `")[0]

    @property
    def sides(self) -> tuple[Content | None, Content | None]:
        """Return our content and theirs, with None for a side that is gone or unreadable."""
        note, memory = self.item.note, self.item.memory
        ours = memory.content._replace(pinned=False, links=()) if memory else None
        theirs = note.content if note and not note.problem else None
        return (
            None if self.is_forgotten else ours,
            theirs._replace(pinned=False) if theirs else None,
        )

    @property
    def diff(self) -> str:
        return content_diff(*self.sides, ("ours", f"theirs: {self.item.path}"))

    def to_json(self) -> dict[str, Any]:
        return self.item.to_json() | {"id": self.id, "source": self.source, "diff": self.diff}


Conflict = NoteConflict | SyncConflict


def find_conflicts(runtime: Runtime) -> list[Conflict]:
    found: dict[str, Conflict] = {}
    for plan, writes_to in _plans(runtime):
        for folder in plan.folders:
            for item in folder.items:
                if item.needs_a_decision and item.memory and folder.folder:
                    record = runtime.store.records.get(item.memory.id)
                    forgotten = record is None or record.state in FORGOTTEN
                    conflict = NoteConflict(plan.source, folder.folder, item, forgotten, writes_to)
                    found.setdefault(conflict.id, conflict)
    return [*found.values(), *sync_conflicts(runtime.store)]


def pick_conflict(conflicts: list[Conflict], name: str) -> Conflict:
    found = [c for c in conflicts if name == c.id or name_key(name) == name_key(c.name)]
    if not found:
        raise NotFound(f"No conflict is named {name!r}. `fleet-memory conflicts` lists them.")
    if found[1:]:
        raise Ambiguous(f"Several have that name. Give an id: {', '.join(c.id for c in found)}.")
    return found[0]


def resolve(runtime: Runtime, conflict: Conflict, keep: Keep) -> None:
    if isinstance(conflict, SyncConflict):
        content = conflict.theirs if keep is Keep.THEIRS else conflict.memory.content
        beside = conflict.theirs if keep is Keep.BOTH else None
        resolve_sync_conflict(runtime.store, conflict, content, f"The user kept {keep}.", beside)
        return
    settle = {
        Keep.OURS: conflict_resolution.keep_ours,
        Keep.THEIRS: conflict_resolution.take_theirs,
        Keep.BOTH: conflict_resolution.keep_both,
    }[keep]
    with locked(runtime.home.lock("switch"), -1):
        settle(runtime.store, conflict.source, conflict.folder, conflict.item)
        if conflict.writes_to and conflict.item.memory and keep is not Keep.THEIRS:
            conflict.writes_to.write_back(ExportOptions(), only=[conflict.item.memory.id])


def _plans(runtime: Runtime) -> Iterator[tuple[Plan, AgentLink | None]]:
    states = ProfileStates(runtime.store.db)
    for agent in runtime.plugins.agents.values():
        for link in known_links(runtime, agent, ever=True):
            state = states.get(agent.name, link.profile)
            writes_to = link if agent.writes_back and not state.wanted_on else None
            yield link.importer().plan(), writes_to
            yield link.plan_write_back(ExportOptions()), writes_to
    for importer in remembered_importers(runtime):
        yield importer.plan(), None
