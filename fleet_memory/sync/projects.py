"""Projects as a remote has them. Each device has ids of its own, so they match by alias."""

from __future__ import annotations

import json

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.store.projects import Alias
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.sync.records import TEAM_PLACE, SharedProject

_PORTABLE = ("remote:", "shared:")


class SharedProjects:
    def __init__(self, store: Store) -> None:
        self._db = store.db
        self._projects = store.projects

    def local_place(self, key: str, remote: str) -> ScopeRef:
        if key.startswith(TEAM_PLACE) != (remote != PERSONAL):
            raise InvalidInput("Its scope does not belong on this remote.")
        if remote != PERSONAL:
            return ScopeRef(Scope.TEAM, remote)
        place = ScopeRef.from_key(key)
        if place.scope is not Scope.PROJECT:
            return place
        if owner := self._local_id(place.owner):
            return ScopeRef(Scope.PROJECT, owner)
        raise InvalidInput("Its project is missing from the remote.")

    def shared_place(self, place: ScopeRef) -> str:
        if place.scope is Scope.PROJECT:
            return ScopeRef(place.scope, self._shared_id(place.owner)).key
        return TEAM_PLACE if place.scope is Scope.TEAM else place.key

    def take(self, shared: SharedProject, blob: str) -> None:
        local = self._local_id(shared.id) or self._projects.known_by(
            list(map(Alias, shared.aliases))
        )
        local = local or self._projects.create(shared.name, shared.id)
        for alias in shared.aliases:
            self._projects.add_alias(alias, local)
        self._db.execute(
            "INSERT INTO synced_projects VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (id) DO UPDATE SET aliases = ?3, blob = ?4",
            (shared.id, local, json.dumps(shared.aliases), blob),
        )

    def follow_move(self, old_id: str, new_id: str) -> None:
        """Moving another device's project to a folder here says that the two are one."""
        if not self._projects.working_copies(old_id):
            with self._db.transaction():
                first = "(SELECT min(rowid) - 1 FROM synced_projects)"
                self._db.execute(
                    f"UPDATE synced_projects SET rowid = {first} WHERE id = ?",
                    (self._shared_id(old_id),),
                )
                query = "UPDATE synced_projects SET project_id = ? WHERE project_id = ?"
                self._db.execute(query, (new_id, old_id))

    def blobs(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT id, blob FROM synced_projects WHERE blob != ''"))

    def send_again(self, shared_id: str) -> None:
        self._db.execute("UPDATE synced_projects SET blob = '' WHERE id = ?", (shared_id,))

    def waiting(self, coming: set[str]) -> list[SharedProject]:
        """Those that the remote lacks, or lacks an alias of. `coming` are about to get memories."""
        rows = self._db.execute("SELECT id, aliases FROM synced_projects WHERE blob != ''")
        there = {shared_id: set(json.loads(aliases)) for shared_id, aliases in rows}
        known = self._db.column("SELECT project_id FROM synced_projects")
        found = []
        for project in filter(None, map(self._projects.get, sorted({*known, *coming}))):
            shared_id = self._shared_id(project.id)
            aliases = {a for a in self._projects.aliases(project.id) if a.startswith(_PORTABLE)}
            if shared_id not in there or not (project.excluded or aliases <= there[shared_id]):
                name = " ".join(project.name.split())[:255] or "project"
                found.append(
                    SharedProject.model_construct(id=shared_id, name=name, aliases=sorted(aliases))
                )
        return found

    def _local_id(self, shared_id: str) -> str | None:
        known = self._db.one("SELECT project_id FROM synced_projects WHERE id = ?", (shared_id,))
        return known or (shared_id if self._projects.get(shared_id) else None)

    def _shared_id(self, project_id: str) -> str:
        query = "SELECT id FROM synced_projects WHERE project_id = ? ORDER BY rowid"
        return self._db.one(query, (project_id,)) or project_id
