"""Copies of the agents' own notes: taking, comparing and restoring them."""

from __future__ import annotations

from fleet_memory.app.snapshots import SnapshotSelection
from fleet_memory.core.paging import paged
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


@routes.page("/snapshots")
def snapshots(request: Request) -> Outcome:
    found = SnapshotSelection(request.runtime, (), None).listed()
    return Render("snapshots", {"listed": paged(found, request.number("page", 1))})


@routes.action("/snapshots")
def take(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        taken = SnapshotSelection(runtime, (), None).take()
        return Redirect(
            "/snapshots", "The notes are saved." if taken else "No agent has notes here."
        )

    return request.start("Taking snapshots", work)


@routes.action("/snapshots/{id}")
def compare(request: Request) -> Outcome:
    """Preview the restore of a snapshot. The id `undo` means the state before the last restore."""

    def look(runtime: Runtime, _: Progress) -> Render:
        choice = SnapshotSelection(runtime, (), None)
        if request["id"] == "undo":
            snapshot, changes = choice.before_last_restore()
        else:
            changes = choice.differences(snapshot := choice.pick(request["id"]))

        def restore(runtime: Runtime, _: Progress) -> Redirect:
            SnapshotSelection(runtime, (), None).restore(snapshot, changes)
            done = Flash(f"Restored {counted(len(changes), 'file')}.", "/snapshots/undo")
            return Redirect("/snapshots", done)

        values = {"snapshot": snapshot, "changes": [(c, choice.was_forgotten(c)) for c in changes]}
        return Render("snapshot", values, 200, lambda request: request.start("Restoring", restore))

    return request.start("Comparing with the notes as they are", look)
