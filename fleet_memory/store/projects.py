"""Projects, found by their aliases: a remote, and on this device a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.ids import new_id
from fleet_memory.core.names import shared_key, slug
from fleet_memory.core.paths import is_absolute
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import Checkout, find_checkout, is_bare_remote, is_same_folder
from fleet_memory.store.database import Repository, marks

_FOLDER = "folder:"
_REMOTE = "remote:"
_SHARED = "shared:"
INSIDE_AN_EXCLUDED = 2
_FOLDER_NAME = 48
"""Short, to leave room for a memory's name where a whole path is limited."""
# The aliases worth a look at the disk. SQLite folds only ASCII, so any other letter may match.
_MAY_BE_THE_SAME = """
    SELECT DISTINCT alias FROM project_aliases WHERE alias > 'folder:' AND alias < 'folder;' AND (
        alias = ?1 COLLATE NOCASE
        OR (?2 AND length(alias) != length(CAST(alias AS BLOB)))
        OR project_id IN (SELECT id FROM projects WHERE excluded = 1))
"""


class Project(NamedTuple):
    id: str
    name: str
    folder: str
    """The name of the project's folder under `memories/projects`."""
    bound_to: str = ""
    """The id of the shared project that receives this project's new memories, if any."""
    excluded: int = False
    """True if the user excluded it, or `INSIDE_AN_EXCLUDED`."""


class Alias(NamedTuple):
    text: str
    remote: str = ""
    """For a folder alias, the git remote that the folder had when it was recorded."""


class Projects(Repository):
    def find(self, checkout: Checkout) -> list[str]:
        """The ids of the projects whose memories this checkout sees, its own first."""
        return self.with_shared(self.own(checkout))

    def readable_from(self, checkout: Checkout) -> list[str]:
        """Return the ids from `find`, plus those of the superprojects if this is a submodule."""
        above = checkout.superproject
        found = self.find(checkout) + (self.readable_from(above) if above else [])
        return list(dict.fromkeys(found))

    def with_shared(self, project_ids: Sequence[str]) -> list[str]:
        """Return these project ids, then those of the shared projects they are bound to."""
        return list(dict.fromkeys([*project_ids, *self._shared_by(project_ids)]))

    def register(self, checkout: Checkout) -> list[str]:
        """Like `find`, but create the project if needed. The first id takes new memories."""
        own = self.register_own(checkout)
        return list(dict.fromkeys([*self._shared_by(own), *own]))

    def own(self, checkout: Checkout) -> list[str]:
        """Return the ids of the checkout's own projects, without shared ones.

        There are several once a checkout with memories of its own is given a remote that already
        has some.
        """
        remote = storable(checkout.remote)
        by_remote = self._named(_remote_alias(remote)) if remote else []
        found = by_remote + self._by_folder(checkout, remote)
        return list(dict.fromkeys(found or self._moved_here(checkout)))

    def register_own(self, checkout: Checkout) -> list[str]:
        """Like `own`, but create the project if needed and record its current aliases."""
        remote = storable(checkout.remote)
        folder_alias = self._spellings(_FOLDER + storable(checkout.root))[0]
        found = self.own(checkout)
        query = "SELECT project_id FROM project_aliases WHERE alias = ? AND remote = ?"
        values = (folder_alias, remote, checkout.repo_fingerprint)
        known = self._db.column(f"{query} AND birthmark = ?", values)
        if found and (checkout.named_remote or set(found) == set(known)):
            return found
        with self.transaction():
            found = self.own(checkout) or [self.create(default_name(checkout))]
            self._db.execute("DELETE FROM project_aliases WHERE alias = ?", (folder_alias,))
            for project_id in found:
                if not checkout.named_remote:
                    self.add_alias(folder_alias, project_id, remote, checkout.repo_fingerprint)
                # A project that has a remote of its own is not handed to another one's clones.
                if remote and (project_id == found[0] or not self.remotes(project_id)):
                    self.add_alias(_remote_alias(remote), project_id)
        return found

    def observe(self, checkout: Checkout) -> None:
        """Learn a known project's new remote or working copy, without making a new project."""
        if self.own(checkout):
            self.register_own(checkout)

    def is_excluded(self, checkout: Checkout | None) -> bool:
        """Return whether the checkout's project is excluded, or lies inside one that is.

        An exclusion covers all folders, repositories and submodules inside it.
        """
        excluded = self.excluded_ids()
        if not (excluded and checkout):
            return False
        folders = () if checkout.named_remote else {checkout.root, checkout.worktree}
        around = (id_ for folder in folders for id_ in self._enclosing_projects(folder))
        return not excluded.isdisjoint([*self.own(checkout), *around])

    def excluded_ids(self) -> set[str]:
        """Return the ids of the excluded projects, and of those inside one."""
        return set(self._db.column("SELECT id FROM projects WHERE excluded"))

    def excludes_folder(self, folder: str) -> bool:
        return bool(self._excluded()) and self.is_excluded(find_checkout(Path(folder)))

    def excludes_any_inside(self, folder: str) -> bool:
        """Return whether an excluded project has a working copy below this folder."""
        copies = (each for id_ in self._excluded() for each in self.working_copies(id_))
        return any(is_same_folder(above, folder) for each in copies for above in each.parents)

    def has_exclusions(self) -> bool:
        return bool(self._excluded())

    def shared(self, name: str) -> str:
        """Return the id of the shared project with this name, creating it if needed."""
        with self.transaction():
            alias = _SHARED + shared_key(name)
            project_id = next(iter(self._named(alias)), "") or self.create(name)
            self.add_alias(alias, project_id)
        return project_id

    def is_shared(self, project_id: str) -> bool:
        return bool(self._alias_values(project_id, _SHARED))

    def working_copies(self, project_id: str) -> list[Path]:
        """Return the folders that a project was used from, including any that are now gone."""
        folders = map(Path, self._alias_values(project_id, _FOLDER))
        return [folder for folder in folders if not is_bare_remote(folder)]

    def remotes(self, project_id: str) -> list[str]:
        return self._alias_values(project_id, _REMOTE)

    def portable_aliases(self, project_id: str) -> list[Alias]:
        query = "SELECT alias, remote FROM project_aliases WHERE project_id = ? ORDER BY alias"
        return [Alias(*row) for row in self._db.execute(query, (project_id,))]

    def known_by(self, aliases: Sequence[Alias]) -> str | None:
        """Return the id of the project that matches another store's aliases, remotes first."""
        query = "SELECT project_id FROM project_aliases WHERE alias = ?1 "
        query += "AND (?2 = '' OR remote IN ('', ?2)) ORDER BY rowid"
        ordered = sorted(aliases, key=lambda alias: alias.text.startswith(_FOLDER))
        return next(filter(None, (self._db.one(query, alias) for alias in ordered)), None)

    def get(self, project_id: str) -> Project | None:
        row = self._db.execute("SELECT * FROM projects WHERE id = ?", (project_id,)).fetchone()
        return Project(*row) if row else None

    def all(self) -> list[Project]:
        return [Project(*row) for row in self._db.execute("SELECT * FROM projects ORDER BY name")]

    def aliases(self, project_id: str) -> list[str]:
        query = "SELECT alias FROM project_aliases WHERE project_id = ? ORDER BY alias"
        return self._db.column(query, (project_id,))

    def folders(self) -> list[Path]:
        """Return the folders that any project was used from, including any that are now gone."""
        aliases = self._db.column("SELECT DISTINCT alias FROM project_aliases ORDER BY alias")
        folders = (Path(each.removeprefix(_FOLDER)) for each in aliases if each.startswith(_FOLDER))
        return [folder for folder in folders if not is_bare_remote(folder)]

    def add(self, project: Project) -> None:
        self._db.execute("INSERT INTO projects VALUES (?, ?, ?, ?, ?)", project)

    def update(self, project: Project) -> None:
        with self.transaction():
            query = "UPDATE projects SET bound_to = ?, excluded = ? WHERE id = ?"
            self._db.execute(query, (project.bound_to, project.excluded, project.id))
            self._propagate_exclusions(self.all())

    def relocate(self, moved: Callable[[str], str]) -> None:
        """Rewrite folder aliases with `moved`. An excluded project keeps its old paths too."""
        for row in self._db.execute("SELECT * FROM project_aliases").fetchall():
            alias, project_id, remote, repo_fingerprint = row
            if moved(alias) != alias and (project := self.get(project_id)):
                self.add_alias(moved(alias), project_id, moved(remote), repo_fingerprint)
                if not project.excluded:
                    query = "DELETE FROM project_aliases WHERE alias = ? AND project_id = ?"
                    self._db.execute(query, (alias, project_id))

    def add_alias(
        self, alias: str, project_id: str, remote: str = "", repo_fingerprint: str = ""
    ) -> None:
        row = (alias, project_id, remote, repo_fingerprint)
        self._db.execute("INSERT OR IGNORE INTO project_aliases VALUES (?, ?, ?, ?)", row)
        if self._excluded():
            self._propagate_exclusions(list(filter(None, [self.get(project_id)])))

    def create(self, name: str, project_id: str = "") -> str:
        project_id = project_id or new_id()
        self.add(Project(project_id, name, f"{slug(name, _FOLDER_NAME)}-{project_id}"))
        return project_id

    def _excluded(self) -> set[str]:
        return set(self._db.column("SELECT id FROM projects WHERE excluded = 1"))

    def _enclosing_projects(self, folder: Path) -> Iterator[str]:
        """Yield the ids of the projects around a folder, finding new clones by their remote."""
        for above in folder.parents:
            yield from self._named(_FOLDER + storable(above))
            if os.path.exists(above / ".git"):
                yield from self.own(find_checkout(above))

    def _propagate_exclusions(self, projects: Sequence[Project]) -> None:
        excluded = self._excluded()
        for project in (each for each in projects if each.id not in excluded):
            copies = self.working_copies(project.id) if excluded else ()
            around = (id_ for folder in copies for id_ in self._enclosing_projects(folder))
            value = 0 if excluded.isdisjoint(around) else INSIDE_AN_EXCLUDED
            if value != project.excluded:
                query = "UPDATE projects SET excluded = ? WHERE id = ?"
                self._db.execute(query, (value, project.id))

    def _shared_by(self, project_ids: Sequence[str]) -> list[str]:
        query = "SELECT bound_to FROM projects WHERE id = ?"
        return list(filter(None, (self._db.one(query, (id_,)) for id_ in project_ids)))

    def _alias_values(self, project_id: str, kind: str) -> list[str]:
        aliases = self.aliases(project_id)
        return [alias.removeprefix(kind) for alias in aliases if alias.startswith(kind)]

    def _spellings(self, alias: str) -> list[str]:
        """Return the stored aliases that lead to the same folder as this one, or else itself."""
        if not alias.startswith(_FOLDER):
            return [alias]
        folder = alias.removeprefix(_FOLDER)
        alike = self._db.column(_MAY_BE_THE_SAME, (alias, not alias.isascii()))
        same = (a for a in alike if a == alias or is_same_folder(a.removeprefix(_FOLDER), folder))
        return sorted(same, key=alias.__ne__) or [alias]

    def _named(self, alias: str) -> list[str]:
        spellings = self._spellings(alias)
        query = f"SELECT project_id FROM project_aliases WHERE alias IN ({marks(spellings)})"
        return self._db.column(f"{query} ORDER BY rowid", spellings)

    def _by_folder(self, checkout: Checkout, remote: str) -> list[str]:
        spellings = self._spellings(_FOLDER + storable(checkout.root))
        query = "SELECT project_id, remote, birthmark FROM project_aliases WHERE alias"
        rows = self._db.execute(f"{query} IN ({marks(spellings)}) ORDER BY rowid", spellings)
        # Another remote alone is a changed remote. With another birthmark too, it is an
        # unrelated repository cloned where the old one was.
        same = checkout.repo_fingerprint
        return [id_ for id_, earlier, mark in rows if earlier in ("", remote) or mark == same]

    def _moved_here(self, checkout: Checkout) -> list[str]:
        query = "SELECT alias, project_id FROM project_aliases WHERE birthmark = ?"
        rows = self._db.execute(f"{query} AND birthmark != ''", (checkout.repo_fingerprint,))
        folders = ((alias.removeprefix(_FOLDER), id_) for alias, id_ in rows)
        here = checkout.root
        return [id_ for at, id_ in folders if not os.path.exists(at) or is_same_folder(at, here)]


def _remote_alias(remote: str) -> str:
    # A clone of a local working copy belongs with that working copy.
    return (_FOLDER if is_absolute(remote) else _REMOTE) + remote


def default_name(checkout: Checkout) -> str:
    """The name that a checkout's project gets when it is first registered."""
    name = os.path.basename(checkout.remote or storable(checkout.root))
    return name.removesuffix(".git") or "root"
