"""Mapping each scope to its folder under `memories/`, and a file's path back to its scope."""

import contextlib
import json
import os
from pathlib import Path

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import is_id
from fleet_memory.core.memory import USER_SCOPE, Scope, ScopeRef
from fleet_memory.core.names import no_device
from fleet_memory.store.projects import Project, Projects

# A `memories/` folder of format 1 has this in each project, and no safeguards.
_ALIASES_FILE = ".project.json"


class Folders:
    def __init__(self, root: Path, projects: Projects) -> None:
        self._root = root
        self._projects = projects

    def of(self, scope_ref: ScopeRef) -> str:
        if scope_ref.scope is Scope.USER:
            return "user"
        if scope_ref.scope in (Scope.THREAD, Scope.TEAM):
            is_reserved = no_device(scope_ref.owner) != scope_ref.owner
            return f"{scope_ref.scope}s/{scope_ref.owner}{'~' * is_reserved}"
        if (project := self._projects.get(scope_ref.owner)) is None:
            raise InvalidInput(f"No project has the id {scope_ref.owner}.")
        return f"projects/{project.folder}"

    def scope_ref_of(self, path: str) -> ScopeRef:
        match path.split("/"):
            case ["user", _, *_]:
                return USER_SCOPE
            case ["threads", thread, _, *_]:
                return ScopeRef(Scope.THREAD, thread.removesuffix("~"))
            case ["teams", team, _, *_] if all(map(is_id, team.split("-", 1))):
                return ScopeRef(Scope.TEAM, team)
            case ["projects", folder, _, *_] if is_id(project_id := folder.rpartition("-")[2]):
                if self._projects.get(project_id) is None:
                    self._recover(Project(project_id, folder.rpartition("-")[0], folder))
                return ScopeRef(Scope.PROJECT, project_id)
        raise InvalidInput("It is in no scope's folder. Move it to user/ or a project's folder.")

    def _recover(self, project: Project) -> None:
        self._projects.add(project)
        with contextlib.suppress(OSError, ValueError, TypeError):
            label = self._root / "projects" / project.folder / _ALIASES_FILE
            for alias in json.loads(label.read_bytes()):
                self._projects.add_alias(str(alias), project.id)


def stamp_of_folder(root: Path, folder: str) -> str:
    """Return a value that changes with a folder's entries. The top one also holds our own files."""
    try:
        return str((root / folder).stat().st_mtime_ns if folder else sorted(next(os.walk(root))[1]))
    except (OSError, StopIteration):
        return ""
