"""Tracking the stores that a manual import left with conflicts, so `conflicts` finds them."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.core.memory import Scope
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.transfer.bundle_import import importer_of
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import Plan


def remember(runtime: Runtime, importer: Importer, plan: Plan, is_whole: bool) -> None:
    """Record which stores have conflicts. Clear one only if the plan covered all of it."""
    troubled = {f.folder for f in plan.folders if any(i.needs_a_decision for i in f.items)}
    with runtime.store.transaction():
        remembered = runtime.store.get(meta.CONFLICTED_IMPORTS)
        for notes in importer.note_stores:
            entry = [plan.source, str(notes.folder), str(notes.working_copy or ""), notes.scope]
            if notes.folder.resolve() in troubled:
                remembered[str(entry)] = entry
            elif is_whole:
                remembered.pop(str(entry), None)
        runtime.store.put(meta.CONFLICTED_IMPORTS, remembered)


def remembered_importers(runtime: Runtime) -> Iterator[Importer]:
    for name, folder, working_copy, scope in runtime.store.get(meta.CONFLICTED_IMPORTS).values():
        if source := runtime.plugins.sources.get(name):
            notes = NoteStore(
                Path(folder),
                Path(working_copy) if working_copy else None,
                Scope(scope),
                user_home=runtime.machine.home,
            )
            yield importer_of(runtime.store, source, [notes])
