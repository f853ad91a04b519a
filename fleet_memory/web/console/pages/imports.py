"""Bringing notes in, after a preview."""

from __future__ import annotations

from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.app.folders import Folders, typed_path
from fleet_memory.app.imports import Import
from fleet_memory.app.note_stores import stores_on_this_machine
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Scope
from fleet_memory.core.paging import paged
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.bundle_import import BundleSource
from fleet_memory.transfer.plan import Item, Progress
from fleet_memory.web.console import plan_picker
from fleet_memory.web.console.outcomes import Outcome, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


def _stores(runtime: Runtime) -> tuple[dict[str, tuple[Source, NoteStore]], list[Attention]]:
    """Return this machine's note stores, by a key that is safe in a form, and any problems."""
    found = list(stores_on_this_machine(runtime))
    stores = [each for each in found if not isinstance(each, Attention)]
    keyed = {digest(f"{each[0].name} {each[1].folder}")[:16]: each for each in stores}
    return keyed, [each for each in found if isinstance(each, Attention)]


@routes.page("/import")
def importing(request: Request) -> Outcome:
    stores, attention = _stores(request.runtime)
    sources = {name: each.title for name, each in sorted(request.runtime.plugins.sources.items())}
    values = {"stores": paged(list(stores.items()), request.number("page", 1), 10)}
    form = {"sources": sources, "folders": Folders(request.runtime), "attention": attention}
    return Render("import", values | form)


@routes.action("/import")
def preview(request: Request) -> Outcome:
    into = "" if request["source"] == BundleSource.name else request["into"]
    scope = None if not into else Scope.USER if into == Scope.USER else Scope.PROJECT
    folder = Folders(request.runtime).path(into) if scope is Scope.PROJECT else None
    source, where = request["source"], typed_path(request.runtime, request["path"])
    return _preview(request, source, str(where) if where else None, scope, folder)


@routes.action("/import/{store}")
def preview_store(request: Request) -> Outcome:
    if (found := _stores(request.runtime)[0].get(request["store"])) is None:
        raise NotFound("That store is no longer there.")
    source, notes = found
    return _preview(request, source.name, notes.label or str(notes.folder), None, None)


def _preview(
    request: Request, source: str, where: str | None, scope: Scope | None, folder: Path | None
) -> Outcome:
    form = url("/import", {name: request[name] for name in ("source", "into", "path")})

    def look(runtime: Runtime, _: Progress) -> Render:
        seen = Import(runtime, source, where, scope).plan()

        def apply(request: Request, picked: list[Item] | None) -> Outcome:
            def work(runtime: Runtime, progress: Progress) -> Render:
                keys = None if picked is None else {i.key for i in picked} | seen.keys_to_report()
                done = Import(runtime, source, where, scope).apply(progress, seen, keys)

                return plan_picker.result(done, "Import", "/import")

            return request.start("Importing", work, folder)

        return plan_picker.preview(seen, "Import", form, apply)

    return request.start("Reading the notes", look, folder)
