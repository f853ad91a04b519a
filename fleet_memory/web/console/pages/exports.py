"""Writing memories out, after a preview."""

from __future__ import annotations

from fleet_memory.app.exports import export_targets, export_to
from fleet_memory.app.folders import Folders, typed_path
from fleet_memory.core.errors import InvalidInput
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Item, Progress
from fleet_memory.web.console import plan_picker
from fleet_memory.web.console.outcomes import Outcome, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_FIELDS = ("target", "folder", "path", "add_only", "user_memories")


@routes.page("/export")
def exporting(request: Request) -> Outcome:
    targets = {
        name: each.title for name, each in sorted(export_targets(request.runtime.plugins).items())
    }
    return Render("export", {"targets": targets, "folders": Folders(request.runtime)})


@routes.action("/export")
def preview(request: Request) -> Outcome:
    target, path = request["target"], typed_path(request.runtime, request["path"])
    if path is None and target not in request.runtime.plugins.agents:
        raise InvalidInput("Give the path to write to.").at("path")
    folder = Folders(request.runtime).path(request["folder"])
    # For an agent, `everything` would also bring back the notes that it has deleted.
    everything = folder is None and target not in request.runtime.plugins.agents
    options = ExportOptions(bool(request["add_only"]), bool(request["user_memories"]), everything)

    form = url("/export", {name: request[name] for name in _FIELDS})

    def look(runtime: Runtime, _: Progress) -> Render:
        seen = export_to(runtime, target, path, options, folder).plan()

        def apply(request: Request, picked: list[Item] | None) -> Outcome:
            def work(runtime: Runtime, progress: Progress) -> Render:
                export = export_to(runtime, target, path, options, folder)
                plan_picker.check_unchanged(seen, export.plan(), picked)
                ids = None if picked is None else {item.memory.id for item in picked if item.memory}
                return plan_picker.result(export.apply(progress, ids), "Export", "/export")

            return request.start("Exporting", work, folder)

        return plan_picker.preview(seen, "Export", form, apply)

    return request.start("Comparing with what is there", look, folder)
