"""The switch's transfers, run by hand: `import` and `export`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fleet_memory.core.checkout import find_checkout
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.locks import holding
from fleet_memory.core.memory import Scope
from fleet_memory.host.agent import Agent
from fleet_memory.host.notes.records import NoteStore
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, installed_links
from fleet_memory.switch.profiles import ProfileStates
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.exporter import Exporter
from fleet_memory.transfer.importer import Importer
from fleet_memory.transfer.plan import Plan, Progress
from fleet_memory.transfer.snapshots import Snapshots

_CONFLICTED = "conflicted_imports"


def importer_for(runtime: Runtime, name: str, path: Path | None, scope: Scope | None) -> Importer:
    source = runtime.plugins.source(name)
    if scope is Scope.THREAD:
        raise InvalidInput("Notes cannot be imported into a thread. Use project or user scope.")
    links = known_links(runtime, source) if isinstance(source, Agent) else []
    stores = [notes for link in links for notes in link.note_stores]
    if path is not None:
        if not path.is_dir():
            raise InvalidInput(f"{path} is not a folder. Name the folder that holds the notes.")
        stores = _stores_at(runtime, stores, path, scope or Scope.PROJECT)
    elif not isinstance(source, Agent):
        raise InvalidInput(f"Name the folder: `fleet-memory import {name} PATH`.")
    elif not links:
        raise InvalidInput(f"{source.title} is not installed here. Name a folder of its notes.")
    elif scope is not None:
        # A scope alone picks stores. It would be a surprise if it moved every project's notes.
        stores = [notes for notes in stores if notes.scope is scope]
        if not stores:
            raise InvalidInput(f"Name the folder to import into {scope} scope.")
    if scope is not None:
        stores = [replace(notes, scope=scope, needs_confirmation=False) for notes in stores]
    return Importer(runtime.store, source, stores)


def run_import(
    runtime: Runtime, importer: Importer, progress: Progress | None = None, seen: Plan | None = None
) -> Plan:
    """Remembers the folders that are left with conflicts, so that `conflicts` finds them."""
    plan = importer.apply(progress, seen)
    troubled = {f.folder for f in plan.folders if any(i.needs_a_decision for i in f.items)}
    with runtime.store.db.transaction():
        remembered = runtime.store.db.get(_CONFLICTED, {})
        for notes in importer.note_stores:
            entry = [plan.source, str(notes.folder), str(notes.working_copy or ""), notes.scope]
            remembered[str(entry)] = entry if notes.folder.resolve() in troubled else None
        runtime.store.db.put(
            _CONFLICTED, {key: entry for key, entry in remembered.items() if entry}
        )
    return plan


def remembered_importers(runtime: Runtime) -> Iterator[Importer]:
    for name, folder, working_copy, scope in runtime.store.db.get(_CONFLICTED, {}).values():
        if source := runtime.plugins.sources.get(name):
            notes = NoteStore(
                Path(folder), Path(working_copy) if working_copy else None, Scope(scope)
            )
            yield Importer(runtime.store, source, [notes])


class HandExport:
    def __init__(
        self, runtime: Runtime, name: str, path: Path | None, options: ExportOptions
    ) -> None:
        targets = {key: agent for key, agent in runtime.plugins.agents.items() if agent.writes_back}
        if name not in targets:
            raise InvalidInput(f"Cannot export to {name!r}. Use {', '.join(targets)}.")
        self._runtime = runtime
        self._agent = targets[name]
        self._options = options
        self._links = known_links(runtime, self._agent)
        stores = [notes for link in self._links for notes in link.note_stores]
        self._chosen = _stores_at(runtime, stores, path, Scope.PROJECT) if path else None
        if not (self._links or path):
            raise InvalidInput(f"{self._agent.title} is not installed here. Name a folder.")

    def plan(self) -> Plan:
        if self._chosen:
            return self._exporter(self._chosen).plan()
        return self._joined([link.plan_write_back(self._options) for link in self._links])

    def apply(self, progress: Progress | None = None) -> Plan:
        with holding(self._runtime.home.lock("switch"), -1):
            if not self._chosen:
                return self._joined([k.write_back(self._options, progress) for k in self._links])
            Snapshots(self._runtime.store).take(self._agent, self._chosen, "before a write-back")
            plan = self.plan()
            self._exporter(self._chosen).apply(plan, progress)
            return plan

    def _exporter(self, stores: list[NoteStore]) -> Exporter:
        return Exporter(self._runtime.store, self._agent, stores, self._options)

    def _joined(self, plans: list[Plan]) -> Plan:
        return Plan(self._agent.name, [folder for plan in plans for folder in plan.folders])


def known_links(runtime: Runtime, agent: Agent, ever: bool = False) -> list[AgentLink]:
    """The agent's profile in this environment, and any others that are, or `ever` were, on."""
    links = {link.profile.root: link for link in installed_links(runtime, agent)}
    for state in ProfileStates(runtime.store.db).all():
        if state.agent == agent.name and (ever or state.wanted_on):
            links.setdefault(state.profile.root, AgentLink(runtime, agent, state.profile))
    return list(links.values())


def _stores_at(
    runtime: Runtime, stores: list[NoteStore], path: Path, scope: Scope
) -> list[NoteStore]:
    """A path is a known folder of notes, a working copy, or notes of the current project."""
    real = Path(os.path.realpath(path))
    matched = [notes for notes in stores if not notes.problem]
    if found := [notes for notes in matched if notes.folder.resolve() == real]:
        return [replace(notes, loaded=True) for notes in found]
    checkout = find_checkout(real)
    if checkout.worktree == real and (
        found := [notes for notes in matched if notes.working_copy == checkout.root]
    ):
        return found
    if runtime.cwd is None and scope is Scope.PROJECT:
        raise InvalidInput("Say which project the notes belong to, or use user scope.")
    return [NoteStore(real, runtime.cwd, loaded=True)]
