"""The stores that an import by hand left with conflicts, so that `conflicts` finds them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.core.memory import Scope
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.bundle_import import importer_of
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import Plan

_KEY = "conflicted_imports"


def remember(runtime: Runtime, importer: Importer, plan: Plan, is_whole: bool) -> None:
    """Only a look at the whole of a store can tell that it has no conflicts left."""
    troubled = {f.folder for f in plan.folders if any(i.needs_a_decision for i in f.items)}
    with runtime.store.db.transaction():
        remembered = runtime.store.db.get(_KEY, {})
        for notes in importer.note_stores:
            entry = [plan.source, str(notes.folder), str(notes.working_copy or ""), notes.scope]
            if notes.folder.resolve() in troubled:
                remembered[str(entry)] = entry
            elif is_whole:
                remembered.pop(str(entry), None)
        runtime.store.db.put(_KEY, remembered)


def remembered_importers(runtime: Runtime) -> Iterator[Importer]:
    for name, folder, working_copy, scope in runtime.store.db.get(_KEY, {}).values():
        if source := runtime.plugins.sources.get(name):
            notes = NoteStore(
                Path(folder),
                Path(working_copy) if working_copy else None,
                Scope(scope),
                user_home=runtime.machine.home,
            )
            yield importer_of(runtime.store, source, [notes])
