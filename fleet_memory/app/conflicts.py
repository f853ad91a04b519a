"""Conflicts with an agent's note or with another device, and the user's word on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from fleet_memory.app.history import link_names
from fleet_memory.app.memories import closed_projects
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import Ambiguous, NotFound, Outdated
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.names import name_key
from fleet_memory.core.records import FORGOTTEN
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, known_links
from fleet_memory.switch.profiles import ProfileStates
from fleet_memory.sync import conflicts as syncing
from fleet_memory.transfer.conflict_resolution import NoteConflict, remembered_importers
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Item, Plan


class Keep(StrEnum):
    OURS = "ours"
    THEIRS = "theirs"
    BOTH = "both"


@dataclass(frozen=True)
class Conflict:
    """Two versions of one memory, of which ours is on this device."""

    id: str
    name: str
    where: str
    cause: str
    source: str
    """The agent or tool whose note it is, or `sync` for another device."""
    sides: tuple[Content | None, Content | None]
    """Our version and theirs; None for one that is gone."""
    diff: str
    _details: dict[str, Any]
    _resolve: Callable[[Runtime, Keep], None]
    writes_to: Path | None = None
    """The folder of notes that keeping our version changes at once, as its agent is off."""

    @property
    def fingerprint(self) -> str:
        """A value that changes when either version does."""
        return digest(self.diff)[:16]

    def to_json(self) -> dict[str, Any]:
        return self._details | {"id": self.id, "source": self.source, "diff": self.diff}


def find_conflicts(runtime: Runtime) -> list[Conflict]:
    found: dict[str, Conflict] = {}
    closed = closed_projects(runtime)
    for plan, link in _plans(runtime):
        items = ((each.folder, item) for each in plan.folders for item in each.items)
        for folder, item in items:
            if (
                item.needs_a_decision
                and item.memory
                and folder
                and item.memory.scope_ref not in closed
            ):
                conflict = _with_a_note(runtime, plan.source, folder, item, item.memory, link)
                found.setdefault(conflict.id, conflict)
    with_devices = (
        c for c in syncing.sync_conflicts(runtime.store) if c.memory.scope_ref not in closed
    )
    return [*found.values(), *(_with_a_device(runtime, each) for each in with_devices)]


def pick_conflict(conflicts: list[Conflict], name: str) -> Conflict:
    found = [c for c in conflicts if name == c.id or name_key(name) == name_key(c.name)]
    if not found:
        raise NotFound(f"No conflict is named {name!r}. `fleet-memory conflicts` lists them.")
    if found[1:]:
        raise Ambiguous(f"Several have that name. Give an id: {', '.join(c.id for c in found)}.")
    return found[0]


def resolve(runtime: Runtime, seen: Conflict, keep: Keep) -> None:
    """Settle a conflict as the user has seen it; refuse if it has changed since."""
    now = next((each for each in find_conflicts(runtime) if each.id == seen.id), None)
    if now is None or now.fingerprint != seen.fingerprint:
        raise Outdated("That conflict has changed or is gone. Look at it again.")
    now._resolve(runtime, keep)


def resolved_conflicts(runtime: Runtime) -> list[syncing.Resolution]:
    return syncing.resolutions(runtime.store)


def undo_resolution(runtime: Runtime, name: str) -> Memory:
    return syncing.revert_resolution(runtime.store, name)


def _with_a_note(
    runtime: Runtime, source: str, folder: Path, item: Item, memory: Memory, link: AgentLink | None
) -> Conflict:
    def settle(runtime: Runtime, keep: Keep) -> None:
        both = NoteConflict(runtime.store, source, folder, item)
        ways = {Keep.OURS: both.keep_ours, Keep.THEIRS: both.take_theirs, Keep.BOTH: both.keep_both}
        with locked(runtime.home.lock("switch"), -1):
            ways[keep]()
            if link and keep is not Keep.THEIRS:
                link.write_back(ExportOptions(), only=[memory.id])

    note, record = item.note, runtime.store.records.get(memory.id)
    is_kept = record and record.state not in FORGOTTEN
    ours = memory.content._replace(pinned=False, links=()) if is_kept else None
    theirs = note.content._replace(pinned=False) if note and not note.problem else None
    id_, cause = digest(note.key if note else str(item.path))[:8], item.detail.partition(" `")[0]
    labels = ("ours", f"theirs: {item.path}")
    diff = content_diff(ours, theirs, link_names(runtime, ours, theirs), labels)
    about = (id_, item.name, str(item.path), cause, source)
    return Conflict(*about, (ours, theirs), diff, item.to_json(), settle, folder if link else None)


def _with_a_device(runtime: Runtime, found: syncing.SyncConflict) -> Conflict:
    def settle(runtime: Runtime, keep: Keep) -> None:
        content, beside = sides[keep is Keep.THEIRS], found.theirs if keep is Keep.BOTH else None
        reason = f"The user kept {keep}."
        syncing.resolve_sync_conflict(runtime.store, found, content, reason, beside)

    memory, sides = found.memory, (found.memory.content, found.theirs)
    about = (memory.id, memory.name, memory.where, "Another device changed the same part.", "sync")
    diff = content_diff(*sides, link_names(runtime, *sides), ("ours", "theirs: another device"))
    return Conflict(*about, sides, diff, {"name": memory.name, "status": "conflict"}, settle)


def _plans(runtime: Runtime) -> Iterator[tuple[Plan, AgentLink | None]]:
    states = ProfileStates(runtime.store)
    for agent in runtime.plugins.agents.values():
        for link in known_links(runtime, agent, ever=True):
            state = states.get(agent.name, link.profile)
            writes_to = link if agent.writes_back and not state.wanted_on else None
            yield link.importer().plan(), writes_to
            yield link.plan_write_back(ExportOptions()), writes_to
    for importer in remembered_importers(runtime):
        yield importer.plan(), None
