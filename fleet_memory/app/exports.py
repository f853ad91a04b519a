"""Exporting memories on request: to an agent, a folder or a bundle."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.manager import Plugins, adapter_errors
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.app.imports import known_stores_at
from fleet_memory.app.memories import memories_here
from fleet_memory.capture.transcript_tail import conversations_with_transcripts
from fleet_memory.core.errors import Attention, InvalidInput, Outdated
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.text import counted
from fleet_memory.platform.locks import locked
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import TEXT_MODEL
from fleet_memory.switch.agent_link import known_links
from fleet_memory.transfer.bundle_export import BundleExport
from fleet_memory.transfer.bundle_import import BundleSource
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.exporter import Exporter
from fleet_memory.transfer.plan import Plan, Progress
from fleet_memory.transfer.snapshots import Snapshots
from fleet_memory.transfer.targets import Target, by_folder

Ids = Collection[str] | None
"""The ids of the memories to write, or None for all."""


def export_targets(plugins: Plugins) -> dict[str, Source]:
    return {name: each for name, each in plugins.sources.items() if _is_a_target(each)}


def default_options(
    plugins: Plugins, target: str, project: object, add_only: bool, user_memories: bool
) -> ExportOptions:
    """Return the options for a door that has no current folder: with no project, take them all."""
    # For an agent, `everything` would also bring back the notes that it has deleted.
    return ExportOptions(add_only, user_memories, project is None and target not in plugins.agents)


class Export:
    def __init__(
        self,
        runtime: Runtime,
        name: str,
        path: Path | None,
        options: ExportOptions,
        project: Path | None = None,
    ) -> None:
        """With `project`, a working copy, only that project's memories are written."""
        self._scope_refs = None
        if project:
            if not project.is_dir():
                step = "Name one of the project's working copies."
                raise InvalidInput(f"{project} is no folder. {step}")
            runtime.cwd = project.resolve()
            self._scope_refs = memories_here(runtime).view.scope_refs(Scope.PROJECT)
        self._whole = _whole_export(runtime, name, path, options)

    def plan(self) -> Plan:
        plan = self._whole.plan()
        if self._scope_refs is None:
            return plan
        own = {i.key for i in plan.items if i.memory and i.memory.scope_ref in self._scope_refs}
        return self.part_of(replace(plan, attention=[]), own)

    def part_of(self, plan: Plan, keys: Collection[str]) -> Plan:
        """Return the plan for these items alone, which says what else such a bundle lacks."""
        lacks = self._whole.left_out_of_a_part() if isinstance(self._whole, BundleExport) else []
        return replace(plan.subset(keys), attention=lacks or plan.attention)

    def apply(
        self, progress: Progress | None, seen: Plan | None, keys: Collection[str] | None
    ) -> Plan:
        """Write the items with these keys, or else all. Refuse to do more than was `seen`."""
        is_whole = keys is None and self._scope_refs is None
        if is_whole and seen is None:
            return self._whole.apply(progress, None)
        now = self.plan() if keys is None else self.plan().subset(keys)
        if seen and not now.changes <= seen.changes:
            cause = "The memories have changed since this preview, so nothing was written."
            raise Outdated(f"{cause} Preview again.")
        ids = {item.memory.id for item in now.items if item.memory}
        return self._whole.apply(progress, None if is_whole else ids)


def _whole_export(
    runtime: Runtime, name: str, path: Path | None, options: ExportOptions
) -> BundleExport | _WriteBack | _FolderExport:
    targets = export_targets(runtime.plugins)
    if (target := targets.get(name)) is None:
        raise InvalidInput(f"Cannot export to {name!r}. Use {', '.join(sorted(targets))}.")
    if path and Path(os.path.realpath(path)).is_relative_to(runtime.home.root.resolve()):
        raise InvalidInput(f"{path} is inside fleet-memory's home. Name a path outside it.")
    if isinstance(target, BundleSource):
        if path is None:
            raise InvalidInput("Name the file: `fleet-memory export bundle FILE`.")
        return BundleExport(runtime.store, path, partial(conversations_with_transcripts, runtime))
    if isinstance(target, Agent) and target.writes_back:
        return _WriteBack(runtime, target, path, options)
    return _FolderExport(runtime, target, path, options)


def _is_a_target(source: Source) -> bool:
    writes_back = isinstance(source, Agent) and source.writes_back
    return writes_back or source.takes_exports or isinstance(source, BundleSource)


class _WriteBack:
    """An export that writes each project's memories to the agent's folder for it, as `off` does."""

    def __init__(
        self, runtime: Runtime, agent: Agent, path: Path | None, options: ExportOptions
    ) -> None:
        self._runtime, self._agent, self._options = runtime, agent, options
        self._links = known_links(runtime, agent)
        self._chosen = []
        if path:
            stores = [notes for link in self._links for notes in link.note_stores]
            own = NoteStore(path.resolve(), runtime.cwd, loaded=True)
            self._chosen = known_stores_at(stores, path) or [own]
            if self._chosen == [own] and runtime.cwd is None:
                message = f"Choose a project, since {agent.title} keeps one folder for each."
                raise InvalidInput(message).at("folder")
        elif not self._links:
            raise InvalidInput(f"{agent.title} is not installed here. Name a folder.")

    def plan(self) -> Plan:
        if self._chosen:
            return self._exporter().plan()
        return self._join([link.plan_write_back(self._options) for link in self._links])

    def apply(self, progress: Progress | None, only: Ids) -> Plan:
        with locked(self._runtime.home.lock("switch"), -1):
            if self._chosen:
                snapshots = Snapshots(self._runtime.store)
                snapshots.take(self._agent, self._chosen, "before a write-back")
                return _write(self._exporter(), progress, only)
            return self._join([k.write_back(self._options, progress, only) for k in self._links])

    def _exporter(self) -> Exporter:
        store = self._runtime.store
        targets = by_folder(store, self._chosen)
        return Exporter(store, self._agent, targets, self._options, self._chosen)

    def _join(self, plans: list[Plan]) -> Plan:
        return Plan(self._agent.name, [folder for plan in plans for folder in plan.folders])


class _FolderExport:
    """An export into a single folder.

    Another program's memory gets every project's memories. A plain folder gets those visible from
    here, unless `options.everything` is set.
    """

    def __init__(
        self, runtime: Runtime, source: Source, path: Path | None, options: ExportOptions
    ) -> None:
        with adapter_errors(source):
            folder = path or source.export_folder(runtime.machine)
        if folder is None or (os.path.lexists(folder) and not folder.is_dir()):
            raise InvalidInput(f"Name a folder: `fleet-memory export {source.name} FOLDER`.")
        self._runtime, store, folder = runtime, runtime.store, folder.resolve()
        here, counts = View(store, runtime.principal()).scope_refs(), store.records.counts()
        if source.is_one_memory:
            scope_refs = [scope_ref for scope_ref in counts if self._is_shareable(scope_ref)]
        else:
            scope_refs = (
                list(counts) if options.everything else memories_here(runtime).view.scope_refs()
            )
        target = Target(NoteStore(folder, loaded=True), exported=scope_refs)
        self._exporter = Exporter(store, source, {folder: [target]}, options, here=here)
        self._attention = []
        if left_out := sum(count for each, count in counts.items() if each not in scope_refs):
            whose = "other projects or threads (`export --all` takes them)"
            if source.is_one_memory:
                whose = "teams, threads or excluded projects"
            message = f"Left out: {counted(left_out, 'memory', 'memories')} of {whose}."
            self._attention.append(Attention("left_out", message))

    def plan(self) -> Plan:
        return replace(self._exporter.plan(), attention=self._attention)

    def apply(self, progress: Progress | None, only: Ids) -> Plan:
        with locked(self._runtime.home.lock("switch"), -1):
            return replace(_write(self._exporter, progress, only), attention=self._attention)

    def _is_shareable(self, scope_ref: ScopeRef) -> bool:
        is_bounded = scope_ref.scope in (Scope.THREAD, Scope.TEAM)
        return not is_bounded and View(self._runtime.store, TEXT_MODEL).may_read(scope_ref)


def _write(exporter: Exporter, progress: Progress | None, only: Ids) -> Plan:
    plan = exporter.plan()
    if only is not None:
        plan = plan.subset({i.key for i in plan.items if i.memory and i.memory.id in only})
    exporter.apply(plan, progress)
    return plan
