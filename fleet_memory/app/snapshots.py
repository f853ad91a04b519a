"""Choosing snapshots, and the folders in them, by agent and project."""

import os
from collections.abc import Sequence
from pathlib import Path

from fleet_memory.core.errors import NotFound
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.switch.agent_link import known_links
from fleet_memory.transfer.snapshot_restore import Difference, differences, restore
from fleet_memory.transfer.snapshots import Snapshot, Snapshots


class SnapshotSelection:
    def __init__(self, runtime: Runtime, agents: Sequence[str], project: Path | None) -> None:
        self._runtime = runtime
        self._snapshots = Snapshots(runtime.store)
        self._agents = [runtime.plugins.agent(name).name for name in agents]
        if project and not project.is_dir():
            raise NotFound(f"{project} is no folder. Name one of the project's working copies.")
        self._project = find_checkout(project).root if project else None

    def listed(self) -> list[Snapshot]:
        """Return the snapshots of the selected agents and project, newest first."""
        found = [s for s in self._snapshots.all() if not self._agents or s.agent in self._agents]
        return [snapshot for snapshot in reversed(found) if self._folders(snapshot)]

    def take(self) -> list[Snapshot]:
        taken = []
        for name in self._agents or self._runtime.plugins.agents:
            agent = self._runtime.plugins.agent(name)
            known = (n for link in known_links(self._runtime, agent) for n in link.note_stores)
            present = (notes for notes in known if os.path.isdir(notes.folder))
            if stores := [n for n in present if self._is_chosen(str(n.working_copy or ""))]:
                taken.append(self._snapshots.take(agent, stores, "on request"))
        return taken

    def pick(self, wanted: str | None) -> Snapshot:
        """Return the snapshot with this id, or the newest if `wanted` is None."""
        if found := next((each for each in self.listed() if wanted in (None, each.id)), None):
            return found
        raise NotFound("There is no such snapshot. `fleet-memory snapshots` lists them.")

    def before_last_restore(self) -> tuple[Snapshot, list[Difference]]:
        if not (last := self._runtime.store.get(meta.LAST_RESTORE)):
            raise NotFound("No snapshot has been restored, so there is nothing to undo.")
        snapshot = self.pick(last["undo"])
        return snapshot, [d for d in self.differences(snapshot) if str(d.path) in last["paths"]]

    def differences(self, snapshot: Snapshot) -> list[Difference]:
        return differences(self._snapshots, snapshot, self._folders(snapshot))

    def was_forgotten(self, change: Difference) -> bool:
        """Return whether this change would restore a note whose memory was forgotten.

        Such a note goes back to the agent if the user says so, but never into the store.
        """
        tombstones = self._runtime.store.tombstones
        return change.saved is not None and tombstones.knows_origin(str(change.path))

    def restore(self, snapshot: Snapshot, changes: list[Difference]) -> Snapshot:
        with locked(self._runtime.home.lock("switch"), -1):
            source = self._runtime.plugins.source(snapshot.agent)
            undo = restore(self._runtime.store, source, snapshot, changes)
            paths = [str(change.path) for change in changes]
            self._runtime.store.put(meta.LAST_RESTORE, {"undo": undo.id, "paths": paths})
        return undo

    def _folders(self, snapshot: Snapshot) -> set[str]:
        pairs = zip(snapshot.folders, snapshot.working_copies, strict=True)
        return {folder for folder, working_copy in pairs if self._is_chosen(working_copy)}

    def _is_chosen(self, working_copy: str) -> bool:
        if self._project is None:
            return True
        return bool(working_copy) and find_checkout(Path(working_copy)).root == self._project
