"""Importing, exporting and restoring snapshots, each after a preview."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from fleet_memory.app.exports import Export, default_options, export_targets
from fleet_memory.app.folders import Folders, typed_path
from fleet_memory.app.imports import Import, SourceStore, stores_on_this_machine
from fleet_memory.app.snapshots import SnapshotSelection
from fleet_memory.core.errors import Attention, InvalidInput, NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.bundle_import import BundleSource
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console import plan_picker
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
Transfer = Callable[[Runtime], Import | Export]
_FIELDS = ("target", "folder", "path", "add_only", "user_memories")


def _stores(runtime: Runtime) -> tuple[dict[str, SourceStore], list[Attention]]:
    """Return this machine's note stores, by a key that is safe in a form, and any problems."""
    stores, problems = stores_on_this_machine(runtime)
    return {digest(f"{each[0].name} {each[1].folder}")[:16]: each for each in stores}, problems


@routes.page("/import")
def importing(request: Request) -> Outcome:
    stores, attention = _stores(request.runtime)
    sources = {name: each.title for name, each in sorted(request.runtime.plugins.sources.items())}
    values = {"stores": request.paged(list(stores.items()), size=10)}
    form = {"sources": sources, "folders": Folders(request.runtime), "attention": attention}
    return Render("import", values | form)


@routes.action("/import")
def preview_import(request: Request) -> Outcome:
    into = "" if request["source"] == BundleSource.name else request["into"]
    scope = None if not into else Scope.USER if into == Scope.USER else Scope.PROJECT
    folder = Folders(request.runtime).path(into) if scope is Scope.PROJECT else None
    source, where = request["source"], typed_path(request.runtime, request["path"])
    return _preview_import(request, source, str(where) if where else None, scope, folder)


@routes.action("/import/{store}")
def preview_store(request: Request) -> Outcome:
    if (found := _stores(request.runtime)[0].get(request["store"])) is None:
        raise NotFound("That store is no longer there.")
    source, notes = found
    return _preview_import(request, source.name, notes.label or str(notes.folder), None, None)


def _preview_import(
    request: Request, source: str, where: str | None, scope: Scope | None, folder: Path | None
) -> Outcome:
    form = url("/import", {name: request[name] for name in ("source", "into", "path")})
    transfer = partial(Import, name=source, where=where, scope=scope)
    return _preview_transfer(request, "Import", form, folder, transfer)


def _preview_transfer(
    request: Request, verb: str, form: str, folder: Path | None, transfer: Transfer
) -> Outcome:
    """Show what an import or export would do. The confirmation applies the items picked there."""

    def look(runtime: Runtime, _: Progress) -> Render:
        seen = transfer(runtime).plan()

        def apply(request: Request, keys: set[str] | None) -> Outcome:
            if keys and verb == "Import":
                keys |= seen.keys_to_report()

            def work(runtime: Runtime, progress: Progress) -> Render:
                done = transfer(runtime).apply(progress, seen, keys)
                return plan_picker.result(done, verb, form.partition("?")[0])

            return request.start(f"{verb}ing", work, folder)

        return plan_picker.preview(seen, verb, form, apply)

    title = "Reading the notes" if verb == "Import" else "Comparing with what is there"
    return request.start(title, look, folder)


@routes.page("/export")
def exporting(request: Request) -> Outcome:
    found = export_targets(request.runtime.plugins)
    targets = {name: each.title for name, each in sorted(found.items())}
    return Render("export", {"targets": targets, "folders": Folders(request.runtime)})


@routes.action("/export")
def preview_export(request: Request) -> Outcome:
    target, path = request["target"], typed_path(request.runtime, request["path"])
    if path is None and target not in request.runtime.plugins.agents:
        raise InvalidInput("Give the path to write to.").at("path")
    folder = Folders(request.runtime).path(request["folder"])
    flags = (bool(request["add_only"]), bool(request["user_memories"]))
    options = default_options(request.runtime.plugins, target, folder, *flags)
    form = url("/export", {name: request[name] for name in _FIELDS})
    transfer = partial(Export, name=target, path=path, options=options, project=folder)
    return _preview_transfer(request, "Export", form, folder, transfer)


@routes.page("/snapshots")
def snapshots(request: Request) -> Outcome:
    found = SnapshotSelection(request.runtime, (), None).listed()
    return Render("snapshots", {"listed": request.paged(found)})


@routes.action("/snapshots")
def take(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        taken = SnapshotSelection(runtime, (), None).take()
        notice = "The notes are saved." if taken else "No agent has notes here."
        return Redirect("/snapshots", notice)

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
