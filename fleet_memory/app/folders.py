"""Choosing a project or folder in a form, since the console has no current folder."""

import os
from pathlib import Path

from fleet_memory.app.memories import Memories
from fleet_memory.app.team_binding import bound_projects
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import USER_SCOPE, Scope, ScopeRef, repository_id
from fleet_memory.core.text import printable, shorten
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import expand, is_full_path
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.principal import OWNER, Principal


def scope_name(runtime: Runtime, scope_ref: ScopeRef) -> str:
    projects, owner = runtime.store.projects, scope_ref.owner
    if project := projects.get(owner):
        return project.name
    if team := runtime.store.teams.get(scope_ref.team):
        names = {repository_id(r): p.name for p in projects.all() for r in projects.remotes(p.id)}
        where = names.get(scope_ref.repository, "another repository")
        return f"Team {team.name}, {where}" if scope_ref.repository else f"Team {team.name}"
    return f"{scope_ref.scope.capitalize()} {shorten(owner, 9)}" if owner else "Every project"


class Folders:
    """This machine's working copies, each under a form-safe key, as not every path is form-safe."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        started = runtime.store.get(meta.CONSOLE_FOLDER)
        known = {*runtime.store.projects.folders(), *([Path(started)] if started else [])}
        repositories = (f for f in runtime.working_copies if os.path.isdir(f / ".git"))
        folders = sorted(filter(os.path.isdir, {*known, *repositories}), key=lambda f: (f.name, f))
        self._paths = {_key(folder): folder for folder in folders}
        self.default = _key(Path(started)) if started and os.path.isdir(started) else ""
        """The key of the folder in which `ui` was last run, or "" if there is none."""

    @property
    def choices(self) -> dict[str, str]:
        home = self._runtime.machine.home
        return {
            key: printable(f"{path.name} ({from_home(path.parent, home)})")
            for key, path in self._paths.items()
        }

    def path(self, key: str) -> Path | None:
        if key and key not in self._paths:
            raise InvalidInput("That project's folder is gone. Choose another.")
        return self._paths.get(key)

    @property
    def scope_refs(self) -> dict[str, str]:
        """Return labels, by key, for where a new memory can go, even if it has no folder here."""
        store, checkouts = self._runtime.store, map(find_checkout, self._paths.values())
        here = {id_ for checkout in checkouts for id_ in store.projects.own(checkout)}
        others = [ScopeRef(Scope.PROJECT, p.id) for p in store.projects.all() if p.id not in here]
        for team in store.teams.all(joined_only=True):
            remotes = (store.projects.remotes(p.id)[:1] for p in bound_projects(store, team))
            others += (ScopeRef.of_team(team.id, repository_id(r)) for one in remotes for r in one)
            others.append(team.scope_ref)
        named = {scope_ref.key: scope_name(self._runtime, scope_ref) for scope_ref in others}
        return {USER_SCOPE.key: "Every project (user scope)"} | self.choices | named

    def key_of(self, scope_key: str) -> str:
        """Return the key in `scope_refs` for a scope key: its folder's, if it has one here."""
        folders = self._runtime.store.projects.working_copies(scope_key.partition(":")[2])
        return next((key for key, path in self._paths.items() if path in folders), scope_key)

    def memories_at(self, key: str) -> tuple[Memories, Scope]:
        """Return the memories and the scope for saving to this key of `scope_refs`."""
        principal, scope = self._principal(key)
        return Memories(self._runtime.store, principal), scope

    def project_at(self, key: str) -> str:
        """Return the id or the folder of the project with this key of `scope_refs`."""
        principal, scope = self._principal(key)
        if scope is not Scope.PROJECT:
            raise InvalidInput("Choose a project to move to.")
        if principal.scope_ref:
            return principal.scope_ref.owner
        return str(principal.checkout and principal.checkout.root)

    def _principal(self, key: str) -> tuple[Principal, Scope]:
        if key in self._paths:
            return OWNER._replace(checkout=find_checkout(self._paths[key])), Scope.PROJECT
        if key not in self.scope_refs:
            raise InvalidInput("Choose where it goes.")
        return OWNER._replace(scope_ref=ScopeRef.from_key(key)), ScopeRef.from_key(key).scope


def typed_path(runtime: Runtime, typed: str, field: str = "path") -> Path | None:
    if not (text := typed.strip()):
        return None
    if not is_full_path(text):
        raise InvalidInput(
            f"Give the full path, starting with {runtime.home.root.anchor} or ~/."
        ).at(field)
    return expand(text, runtime.env)


def _key(folder: Path) -> str:
    return digest(os.fsencode(folder))[:16]


def from_home(path: object, home: Path) -> str:
    """Return a path for display, with the home folder shortened to `~`."""
    text = str(path)
    is_inside = f"{text}{os.sep}".startswith(f"{home}{os.sep}")
    return printable(f"~{text.removeprefix(str(home)).replace(os.sep, '/')}" if is_inside else text)
