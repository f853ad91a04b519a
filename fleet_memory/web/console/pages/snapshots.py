"""Copies of the agents' own notes: taking, comparing and restoring them."""

from __future__ import annotations

from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.switch.snapshot_choice import SnapshotChoice
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Go, Notice, Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.page("/snapshots")
def snapshots(visit: Visit) -> Outcome:
    found = SnapshotChoice(visit.runtime, (), None).listed()
    return Show("snapshots", {"listed": paged(found, visit.number("page", 1))})


@routes.action("/snapshots")
def take(visit: Visit) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Go:
        taken = SnapshotChoice(runtime, (), None).take()
        return Go("/snapshots", "The notes are saved." if taken else "No agent has notes here.")

    return visit.start("Taking snapshots", work)


@routes.action("/snapshots/{id}")
def compare(visit: Visit) -> Outcome:
    """The id `undo` means the state before the last restore."""

    def look(runtime: Runtime, _: Progress) -> Show:
        choice = SnapshotChoice(runtime, (), None)
        if visit["id"] == "undo":
            snapshot, changes = choice.before_last_restore()
        else:
            changes = choice.differences(snapshot := choice.pick(visit["id"]))

        def restore(runtime: Runtime, _: Progress) -> Go:
            SnapshotChoice(runtime, (), None).restore(snapshot, changes)
            done = Notice(f"Restored {counted(len(changes), 'file')}.", "/snapshots/undo")
            return Go("/snapshots", done)

        values = {"snapshot": snapshot, "changes": [(c, choice.was_forgotten(c)) for c in changes]}
        return Show("snapshot", values, 200, lambda visit: visit.start("Restoring", restore))

    return visit.start("Comparing with the notes as they are", look)
