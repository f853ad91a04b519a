"""What became of memories: their revisions, purging, and files that went missing."""

from __future__ import annotations

from typing import Any, NamedTuple

from fleet_memory.app.memories import can_be_undone, memories_here
from fleet_memory.core import clock
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.records import Record, Revision, State
from fleet_memory.runtime import Runtime
from fleet_memory.worker.purge import finish_purges, turns_erased_with


class ChangeEntry(NamedTuple):
    """One revision, with its memory as it is now and the difference that it made."""

    revision: Revision
    record: Record
    diff: str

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
            | {"diff": self.diff}
        )


class Purged(NamedTuple):
    memory: Memory
    is_pending: bool
    """Whether some copy of its text is still to be erased."""
    turns: int


def latest_changes(
    runtime: Runtime, limit: int, skip: int = 0, memory_id: str = ""
) -> list[ChangeEntry]:
    """Return the newest revisions of one memory, or else of all."""
    records, entries = runtime.store.records, []
    for revision in records.latest_revisions(limit, skip, memory_id):
        earlier = revision.number > 1 and records.revision(revision.memory_id, revision.number - 1)
        diff = content_diff(earlier.content if earlier else None, revision.content)
        if record := records.get(revision.memory_id):
            entries.append(ChangeEntry(revision, record, diff))
    return entries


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
    return Purged(memory, not is_erased, turns_erased_with(runtime.store, memory.id))


def missing_memories(runtime: Runtime) -> list[Memory]:
    """Return those whose files vanished together with many others."""
    return memories_here(runtime).view.memories(state=State.MISSING, everywhere=True)
