"""Listing projects, and changing what they share."""

import difflib
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.app.memories import closed_projects
from fleet_memory.core.errors import Ambiguous, InvalidInput, NotFound
from fleet_memory.core.limits import NAME_CHARACTERS, refuse_secret
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.names import name_key
from fleet_memory.platform.checkout import Checkout, find_checkout, is_same_folder
from fleet_memory.platform.home import expand
from fleet_memory.runtime import Runtime
from fleet_memory.store.projects import INSIDE_AN_EXCLUDED, Project

_ALIKE = 0.6


class ProjectSummary(NamedTuple):
    id: str
    name: str
    memories: int
    working_copies: list[Path]
    """The project's working copies that exist on disk."""
    missing: list[Path]
    remotes: list[str]
    shared: bool
    bound_to: str | None
    excluded: bool
    successor: Path | None = None

    @property
    def gone(self) -> bool:
        return not (self.working_copies or self.shared)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {
            "working_copies": list(map(str, self.working_copies)),
            "missing": list(map(str, self.missing)),
            "gone": self.gone,
            "successor": self.successor and str(self.successor),
        }


def list_projects(runtime: Runtime) -> list[ProjectSummary]:
    """List the projects, except those with no working copy, no memories and no exclusion."""
    projects, counts = runtime.store.projects, runtime.store.records.counts()
    checkouts = list({c.root: c for c in map(find_checkout, runtime.working_copies)}.values())
    present: dict[str, list[Path]] = defaultdict(list)
    for checkout in checkouts:
        for project_id in projects.find(checkout):
            if not any(is_same_folder(checkout.root, each) for each in present[project_id]):
                present[project_id] += [checkout.root, *checkout.linked_worktrees]
    names = {project.id: project.name for project in projects.all()}
    found, closed = [], closed_projects(runtime)
    for project in projects.all():
        folders = list(filter(os.path.isdir, present[project.id]))
        known = projects.working_copies(project.id)
        summary = ProjectSummary(
            project.id,
            project.name,
            counts.get(ScopeRef(Scope.PROJECT, project.id), 0),
            folders,
            [at for at in known if not any(is_same_folder(at, each) for each in folders)],
            [] if ScopeRef(Scope.PROJECT, project.id) in closed else projects.remotes(project.id),
            projects.is_shared(project.id),
            names.get(project.bound_to),
            bool(project.excluded),
        )
        if summary.gone and summary.memories:
            summary = summary._replace(successor=_successor(summary, checkouts))
        if summary.memories or summary.excluded or summary.working_copies:
            found.append(summary)
    return found


def find_project(runtime: Runtime, given: str | None, create: bool = False) -> Project:
    """Find a project by id, name or working copy (even a deleted one), or by the current folder."""
    projects = runtime.store.projects
    folder = expand(given, runtime.env) if given else runtime.cwd
    known = projects.all()
    found = [p for p in known if given and (given == p.id or name_key(given) == name_key(p.name))]
    if not found and folder and os.path.isdir(folder):
        checkout = find_checkout(folder)
        ids = projects.register_own(checkout) if create else projects.own(checkout)
        found = list(filter(None, map(projects.get, ids[:1])))
    if not found and folder:
        real = Path(os.path.realpath(folder))
        found = [project for project in known if real in projects.working_copies(project.id)]
    if not found:
        message = f"{given or folder} is no known project. `fleet-memory projects` lists them."
        raise NotFound(message)
    if found[1:]:
        ids = [project.id for project in found]
        raise Ambiguous(f"Several projects are {given!r}. Give a path or an id: {', '.join(ids)}.")
    return found[0]


def is_excluded_here(runtime: Runtime) -> bool:
    return runtime.store.projects.is_excluded(runtime.principal().checkout)


def bind(runtime: Runtime, project: Project, name: str) -> Project:
    """Bind a project to a shared name, and return the shared project."""
    name, projects = " ".join(name.split()), runtime.store.projects
    if not (name_key(name) and name.isprintable() and len(name) <= NAME_CHARACTERS):
        message = f"A shared name is plain text of at most {NAME_CHARACTERS} characters."
        raise InvalidInput(message).at("shared")
    refuse_secret(name, "The name", "shared")
    if projects.is_shared(project.id):
        raise InvalidInput(f"{project.name} is itself a shared name. Bind a repository.")
    if project.bound_to:
        runtime.protect_guards("ends a binding")
    shared_id = projects.shared(name)
    projects.update(project._replace(bound_to=shared_id))
    return find_project(runtime, shared_id)


def unbind(runtime: Runtime, project: Project) -> tuple[Project, Project]:
    """End a binding, and return both ends. Naming the shared one means the current folder's."""
    if runtime.store.projects.is_shared(project.id):
        project, named = find_project(runtime, None), project
        if project.bound_to != named.id:
            raise InvalidInput(f"{project.name} is not bound to {named.name}.")
    if not project.bound_to:
        raise InvalidInput(f"{project.name} is not bound to a shared name.")
    runtime.protect_guards("ends a binding")
    runtime.store.projects.update(project._replace(bound_to=""))
    return project, find_project(runtime, project.bound_to)


def set_excluded(runtime: Runtime, project: Project, excluded: bool) -> None:
    if runtime.store.projects.is_shared(project.id):
        raise InvalidInput(f"{project.name} is a shared name. Name one of its repositories.")
    if project.excluded == INSIDE_AN_EXCLUDED and not excluded:
        step = "Include that one, or move this out."
        raise InvalidInput(f"{project.name} lies inside an excluded folder. {step}")
    if project.excluded and not excluded:
        runtime.require_the_user("ends an exclusion")
    runtime.protect_guards("excludes a project")
    runtime.store.projects.update(project._replace(excluded=excluded))


def _successor(gone: ProjectSummary, checkouts: Sequence[Checkout]) -> Path | None:
    """Return the working copy whose name or remote is most like the vanished project's, if any."""
    names = (gone.name, *gone.remotes, *gone.missing)
    old = {name_key(os.path.basename(str(name))) for name in names}

    def likeness(checkout: Checkout) -> tuple[float, bool]:
        new = {name_key(checkout.root.name), name_key(os.path.basename(checkout.remote))} - {""}
        closest = max((_similarity(one, other) for one in old for other in new), default=0.0)
        return closest, checkout.git_dir is not None

    best = max(checkouts, key=likeness, default=None)
    return best.root if best and likeness(best)[0] >= _ALIKE else None


def _similarity(one: str, other: str) -> float:
    extends = min(len(one), len(other)) >= 3 and (one in other or other in one)
    return max(difflib.SequenceMatcher(None, one, other).ratio(), _ALIKE * extends)
