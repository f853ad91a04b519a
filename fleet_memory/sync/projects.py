"""Projects as a remote has them. Each device has ids of its own, so they match by alias."""

import re

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.store.projects import Alias
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store
from fleet_memory.sync.records import TEAM_SCOPE, SharedProject

_PORTABLE = ("remote:", "shared:")


class SharedProjects:
    def __init__(self, store: Store) -> None:
        self._tables, self._projects = store.sync, store.projects

    def local_scope(self, key: str, remote: str) -> ScopeRef:
        if key.startswith(TEAM_SCOPE) != (remote != PERSONAL):
            raise InvalidInput("Its scope does not belong on this remote.")
        if remote != PERSONAL:
            if not re.fullmatch("[0-9a-f]{16}|", repository := key.removeprefix(TEAM_SCOPE)):
                raise InvalidInput("Its scope does not belong on this remote.")
            return ScopeRef.of_team(remote, repository)
        scope_ref = ScopeRef.from_key(key)
        if scope_ref.scope is not Scope.PROJECT:
            return scope_ref
        if owner := self._local_id(scope_ref.owner):
            return ScopeRef(Scope.PROJECT, owner)
        raise InvalidInput("Its project is missing from the remote.")

    def shared_scope(self, scope_ref: ScopeRef) -> str:
        if scope_ref.scope is Scope.PROJECT:
            return ScopeRef(scope_ref.scope, self._tables.shared_project(scope_ref.owner)).key
        return TEAM_SCOPE + scope_ref.repository if scope_ref.scope is Scope.TEAM else scope_ref.key

    def take(self, shared: SharedProject, blob: str) -> None:
        aliases = list(map(Alias, shared.aliases))
        local = self._local_id(shared.id) or self._projects.known_by(aliases)
        local = local or self._projects.create(shared.name, shared.id)
        for alias in shared.aliases:
            self._projects.add_alias(alias, local)
        self._tables.put_project(shared.id, local, shared.aliases, blob)

    def follow_move(self, old_id: str, new_id: str) -> None:
        """Remap another device's project when it is moved to a folder here: the two are one."""
        if not self._projects.working_copies(old_id):
            self._tables.merge_projects(old_id, new_id)

    def blobs(self) -> dict[str, str]:
        return {id_: blob for id_, _, _, blob in self._tables.projects() if blob}

    def waiting(self, coming: set[str]) -> list[SharedProject]:
        """Return the projects to send: those that the remote lacks, or lacks an alias of.

        `coming` are the ids of projects whose memories are about to be sent.
        """
        rows = self._tables.projects()
        there = {shared_id: set(aliases) for shared_id, _, aliases, blob in rows if blob}
        known = [local for _, local, _, _ in rows]
        found, construct = [], SharedProject.model_construct
        for project in filter(None, map(self._projects.get, sorted({*known, *coming}))):
            shared_id = self._tables.shared_project(project.id)
            aliases = {a for a in self._projects.aliases(project.id) if a.startswith(_PORTABLE)}
            if project.excluded:  # only a forgetting goes out, which needs no more than its id
                if project.id in coming and shared_id not in there:
                    found.append(construct(id=shared_id, name="project", aliases=[]))
            elif shared_id not in there or aliases - there[shared_id]:
                name = " ".join(project.name.split())[:255] or "project"
                found.append(construct(id=shared_id, name=name, aliases=sorted(aliases)))
        return found

    def _local_id(self, shared_id: str) -> str | None:
        known = self._tables.local_project(shared_id)
        return known or (shared_id if self._projects.get(shared_id) else None)
