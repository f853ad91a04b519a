"""Importing notes on request, from an agent, another tool, a folder or a bundle."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.app.lifecycle import wake_worker_if_needed
from fleet_memory.app.note_stores import stores_to_import
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import storable
from fleet_memory.platform.home import expand
from fleet_memory.runtime import Runtime
from fleet_memory.store.import_results import ImportResult
from fleet_memory.transfer.bundle_format import read_bundle
from fleet_memory.transfer.bundle_import import BundleSource, importer_of
from fleet_memory.transfer.conflicted_imports import remember
from fleet_memory.transfer.plan import ItemStatus, Plan, Progress


class Import:
    def __init__(self, runtime: Runtime, name: str, where: str | None, scope: Scope | None) -> None:
        self._runtime = runtime
        source = runtime.plugins.source(name)
        self._has_own_scopes = isinstance(source, BundleSource)
        if self._has_own_scopes:
            stores = [NoteStore(_bundle_path(runtime, where, scope))]
        else:
            stores = stores_to_import(runtime, source, where, scope)
        self._importer = importer_of(runtime.store, source, stores)

    @property
    def default_scope(self) -> Scope | None:
        """Return the scope that the notes go to by default; None if there is no choice to offer."""
        stores = self._importer.note_stores
        if len(stores) != 1 or self._has_own_scopes or stores[0].only_scope or stores[0].loaded:
            return None
        return stores[0].scope if stores[0].working_copy in (None, self._runtime.cwd) else None

    def plan(self) -> Plan:
        return self._unless_unreadable(self._importer.plan())

    def apply(
        self,
        progress: Progress | None = None,
        seen: Plan | None = None,
        only: Collection[str] | None = None,
    ) -> Plan:
        may_be_an_agent = self._has_own_scopes and self._runtime.agent_of_shell()
        if may_be_an_agent and only is None and self._has_guards():
            self._runtime.require_the_user("imports guards")
        plan = self._importer.apply(progress, seen, only, keep_result=True)
        remember(self._runtime, self._importer, plan, is_whole=only is None and not plan.remaining)
        wake_worker_if_needed(self._runtime)
        return self._unless_unreadable(plan)

    def _has_guards(self) -> bool:
        bundles = (read_bundle(each.folder.resolve()) for each in self._importer.note_stores)
        return any(each.record == "guard" for bundle in bundles for each in bundle.extras)

    def _unless_unreadable(self, plan: Plan) -> Plan:
        """Return the plan; raise one error instead if no item of a single-file source is valid."""
        is_unreadable = set(plan.counts()) == {ItemStatus.INVALID} and not self._has_own_scopes
        if self._importer.source.is_one_file and is_unreadable:
            first = plan.items[0]
            cause = first.note.problem if first.note and first.note.problem else first.detail
            raise InvalidInput(f"Nothing in {first.path} can be imported. {cause}")
        return plan


def _bundle_path(runtime: Runtime, where: str | None, scope: Scope | None) -> Path:
    if scope:
        raise InvalidInput("A bundle's memories keep their scopes. Pick some with --only instead.")
    path = expand(where, runtime.env) if where else None
    if path is None or not path.is_file():
        raise InvalidInput("Name the file that `fleet-memory export bundle` wrote.")
    return path


def last_import(runtime: Runtime, source: str | None) -> ImportResult:
    if result := runtime.store.import_results.last(source and storable(source)):
        return result
    raise NotFound(f"There is no result of an import{f' from {source}' if source else ''}.")
