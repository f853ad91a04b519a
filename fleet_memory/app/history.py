"""What became of memories: their revisions, and files that went missing."""

from typing import Any, NamedTuple

from fleet_memory.app.memories import can_be_undone, closed_projects, memories_here
from fleet_memory.core import clock
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.memory import Content, Memory
from fleet_memory.core.records import Record, Revision, State
from fleet_memory.runtime import Runtime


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
        return {
            "id": change.memory_id,
            "name": change.content.name or "(purged)",
            "revision": change.number,
            "action": change.action,
            "at": clock.iso(change.at),
            "author": change.author._asdict(),
            "by": change.author.credit,
            "diff": self.diff_with_ids,
        }


def latest_changes(
    runtime: Runtime, limit: int, skip: int = 0, memory_id: str = ""
) -> list[ChangeEntry]:
    """Return the newest revisions of one memory, or else of all."""
    records, entries = runtime.store.records, []
    for revision in records.latest_revisions(limit, skip, memory_id, closed_projects(runtime)):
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


def missing_memories(runtime: Runtime) -> list[Memory]:
    """Return those whose files vanished together with many others."""
    return memories_here(runtime).view.memories(state=State.MISSING, everywhere=True)
