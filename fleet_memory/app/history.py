"""What became of memories: their revisions, purging, and files that went missing."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from fleet_memory.app.folders import from_home
from fleet_memory.app.memories import can_be_undone, memories_here
from fleet_memory.core import clock
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.memory import Content, Memory, Scope
from fleet_memory.core.records import Record, Revision, State
from fleet_memory.runtime import Runtime
from fleet_memory.store.ledger import SECTION_KEY, Ledger
from fleet_memory.store.switch_state import roots_switched_on
from fleet_memory.worker.purge import finish_purges, turns_erased_with


class ChangeEntry(NamedTuple):
    """One revision, with its memory as it is now and the difference that it made."""

    revision: Revision
    record: Record
    diff: str
    diff_with_ids: str
    """The same for programs, with the id of each link's target in place of its name."""

    @property
    def can_be_undone(self) -> bool:
        return can_be_undone(self.record, self.revision)

    def to_json(self) -> dict[str, Any]:
        change = self.revision
        about = {
            "id": change.memory_id,
            "name": change.content.name or "(purged)",
            "revision": change.number,
        }
        who = {"author": change.author._asdict(), "by": change.author.credit}
        return (
            about
            | {"action": change.action, "at": clock.iso(change.at)}
            | who
            | {"diff": self.diff_with_ids}
        )


class Purged(NamedTuple):
    memory: Memory
    is_pending: bool
    """Whether some copy of its text is still to be erased."""
    turns: int
    notes_left: list[str]
    """A sentence on each note outside our home that it came from or was written to."""


def latest_changes(
    runtime: Runtime, limit: int, skip: int = 0, memory_id: str = ""
) -> list[ChangeEntry]:
    """Return the newest revisions of one memory, or else of all."""
    records, entries = runtime.store.records, []
    for revision in records.latest_revisions(limit, skip, memory_id):
        earlier = revision.number > 1 and records.revision(revision.memory_id, revision.number - 1)
        sides = (earlier.content if earlier else None, revision.content)
        names, with_ids = records.link_names(*sides), content_diff(*sides, {})
        diff = content_diff(*sides, names) if names else with_ids
        if record := records.get(revision.memory_id):
            entries.append(ChangeEntry(revision, record, diff, with_ids))
    return entries


def link_names(runtime: Runtime, *contents: Content | None) -> dict[str, str]:
    return runtime.store.records.link_names(*contents)


def revision_of(runtime: Runtime, memory_id: str, number: int) -> Revision | None:
    return runtime.store.records.revision(memory_id, number)


def purge_memory(
    runtime: Runtime, name: str, scope: Scope | None = None, thread: str = ""
) -> Purged:
    """Forget a memory and erase its text everywhere, in the turns that were just said too."""
    from fleet_memory.capture.transcript_tail import read_new_turns

    with tolerating(is_damage):
        read_new_turns(runtime)
    memory = memories_here(runtime, thread).purge(name, scope)
    is_erased = finish_purges(runtime.store)
    turns = turns_erased_with(runtime.store, memory.id)
    return Purged(memory, not is_erased, turns, notes_left(runtime, memory))


def notes_left(runtime: Runtime, memory: Memory) -> list[str]:
    """Name the notes that a memory came from or went to, since a purge changes none of them."""
    lines = []
    for base in Ledger(runtime.store.db).for_memory(memory.id):
        if os.path.isfile(path := SECTION_KEY.sub("", base.key)):
            fate = _fate_of_a_note(runtime, base.source)
            lines.append(f"{from_home(path, runtime.machine.home)} had the text too. {fate}")
    return list(dict.fromkeys(lines))


def _fate_of_a_note(runtime: Runtime, source: str) -> str:
    agent = runtime.plugins.agents.get(source)
    if not (agent and agent.writes_back):
        return "Delete it there yourself. No import brings it back."
    is_on = source in dict(roots_switched_on(runtime.store.db))
    later = "at `fleet-memory off`, or now " * is_on
    return f"It goes {later}with `fleet-memory export {source}`, unless it was edited there."


def missing_memories(runtime: Runtime) -> list[Memory]:
    """Return those whose files vanished together with many others."""
    return memories_here(runtime).view.memories(state=State.MISSING, everywhere=True)
