"""Bringing notes in, after a preview."""

from __future__ import annotations

from pathlib import Path

from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import NotFound
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Scope
from fleet_memory.host.notes.records import NoteStore
from fleet_memory.host.source import Source
from fleet_memory.runtime import Runtime
from fleet_memory.sources.importing import HandImport
from fleet_memory.sources.stores import stores_on_this_machine
from fleet_memory.switch.recovery import hand_over
from fleet_memory.transfer.bundle_import import BundleSource
from fleet_memory.transfer.plan import Item, Progress
from fleet_memory.web.console import picking
from fleet_memory.web.console.outcomes import Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.places import Folders, typed_path
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()


def _stores(runtime: Runtime) -> tuple[dict[str, tuple[Source, NoteStore]], list[Attention]]:
    """By a key that survives a form."""
    found = list(stores_on_this_machine(runtime))
    stores = [each for each in found if not isinstance(each, Attention)]
    keyed = {digest(f"{each[0].name} {each[1].folder}")[:16]: each for each in stores}
    return keyed, [each for each in found if isinstance(each, Attention)]


@routes.page("/import")
def importing(visit: Visit) -> Outcome:
    stores, attention = _stores(visit.runtime)
    sources = {name: each.title for name, each in sorted(visit.runtime.plugins.sources.items())}
    values = {"stores": paged(list(stores.items()), visit.number("page", 1), 10)}
    form = {"sources": sources, "folders": Folders(visit.runtime), "attention": attention}
    return Show("import", values | form)


@routes.action("/import")
def preview(visit: Visit) -> Outcome:
    into = "" if visit["source"] == BundleSource.name else visit["into"]
    scope = None if not into else Scope.USER if into == Scope.USER else Scope.PROJECT
    folder = Folders(visit.runtime).path(into) if scope is Scope.PROJECT else None
    source, where = visit["source"], typed_path(visit.runtime, visit["path"])
    return _preview(visit, source, str(where) if where else None, scope, folder)


@routes.action("/import/{store}")
def preview_store(visit: Visit) -> Outcome:
    if (found := _stores(visit.runtime)[0].get(visit["store"])) is None:
        raise NotFound("That store is no longer there.")
    source, notes = found
    return _preview(visit, source.name, notes.label or str(notes.folder), None, None)


def _preview(
    visit: Visit, source: str, where: str | None, scope: Scope | None, folder: Path | None
) -> Outcome:
    def look(runtime: Runtime, _: Progress) -> Show:
        seen = HandImport(runtime, source, where, scope).plan()

        def apply(visit: Visit, picked: list[Item] | None) -> Outcome:
            def work(runtime: Runtime, progress: Progress) -> Show:
                keys = None if picked is None else {i.key for i in picked} | seen.keys_to_report()
                done = HandImport(runtime, source, where, scope).apply(progress, seen, keys)
                hand_over(runtime)
                return picking.result(done, "Import", "/import")

            return visit.start("Importing", work, folder)

        return picking.preview(seen, "Import", "/import", apply)

    return visit.start("Reading the notes", look, folder)
