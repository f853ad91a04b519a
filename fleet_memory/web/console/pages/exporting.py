"""Writing memories out, after a preview."""

from __future__ import annotations

from fleet_memory.core.errors import InvalidInput
from fleet_memory.runtime import Runtime
from fleet_memory.sources.exporting import export_targets, export_to
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Item, Progress
from fleet_memory.web.console import picking
from fleet_memory.web.console.outcomes import Outcome, Show
from fleet_memory.web.console.places import Folders, typed_path
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


@routes.page("/export")
def exporting(visit: Visit) -> Outcome:
    targets = {
        name: each.title for name, each in sorted(export_targets(visit.runtime.plugins).items())
    }
    return Show("export", {"targets": targets, "folders": Folders(visit.runtime)})


@routes.action("/export")
def preview(visit: Visit) -> Outcome:
    target, path = visit["target"], typed_path(visit.runtime, visit["path"])
    if path is None and target not in visit.runtime.plugins.agents:
        raise InvalidInput("Give the path to write to.")
    folder = Folders(visit.runtime).path(visit["folder"])
    # For an agent, `everything` would also bring back the notes that it has deleted.
    everything = folder is None and target not in visit.runtime.plugins.agents
    options = ExportOptions(bool(visit["add_only"]), bool(visit["user_memories"]), everything)

    def look(runtime: Runtime, _: Progress) -> Show:
        seen = export_to(runtime, target, path, options, folder).plan()

        def apply(visit: Visit, picked: list[Item] | None) -> Outcome:
            def work(runtime: Runtime, progress: Progress) -> Show:
                export = export_to(runtime, target, path, options, folder)
                picking.check_unchanged(seen, export.plan(), picked)
                ids = None if picked is None else {item.memory.id for item in picked if item.memory}
                return picking.result(export.apply(progress, ids), "Export", "/export")

            return visit.start("Exporting", work, folder)

        return picking.preview(seen, "Export", "/export", apply)

    return visit.start("Comparing with what is there", look, folder)
