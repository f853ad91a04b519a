"""Projects, found by their aliases: a remote, and on this device a folder."""

import os
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.checkout import Checkout
from fleet_memory.core.ids import new_id
from fleet_memory.core.names import slug
from fleet_memory.core.text import storable
from fleet_memory.store.database import Database

_FOLDER = "folder:"
_REMOTE = "remote:"


class Project(NamedTuple):
    id: str
    name: str
    folder: str
    """Its folder's name under `memories/projects`."""


class Projects:
    def __init__(self, db: Database) -> None:
        self._db = db

    def find(self, checkout: Checkout) -> list[str]:
        """The ids of the projects whose memories this checkout sees; new ones go to the first.

        There are several once a checkout with memories of its own is given a remote that
        already has some.
        """
        remote = storable(checkout.remote)
        by_remote = self._named(_remote_alias(remote)) if remote else []
        found = by_remote + self._by_folder(checkout, remote)
        return list(dict.fromkeys(found or self._moved_here(checkout)))

    def register(self, checkout: Checkout) -> list[str]:
        """Like `find`, but makes the project if need be and records today's aliases."""
        remote = storable(checkout.remote)
        folder_alias = _FOLDER + storable(checkout.root)
        found = self.find(checkout)
        known = self._db.column(
            "SELECT project_id FROM project_aliases "
            "WHERE alias = ? AND remote = ? AND birthmark = ?",
            (folder_alias, remote, checkout.birthmark),
        )
        if found and set(found) == set(known):
            return found
        with self._db.transaction():
            found = self.find(checkout) or [self._create(checkout, remote)]
            self._db.execute("DELETE FROM project_aliases WHERE alias = ?", (folder_alias,))
            for project_id in found:
                self.add_alias(folder_alias, project_id, remote, checkout.birthmark)
                # A project that has a remote of its own is not handed to another one's clones.
                if remote and (project_id == found[0] or not self._has_remote(project_id)):
                    self.add_alias(_remote_alias(remote), project_id)
        return found

    def observe(self, checkout: Checkout) -> None:
        """Learn a known project's new remote or working copy, without making a new project."""
        if self.find(checkout):
            self.register(checkout)

    def get(self, project_id: str) -> Project | None:
        row = self._db.execute("SELECT * FROM projects WHERE id = ?", (project_id,)).fetchone()
        return Project(*row) if row else None

    def all(self) -> list[Project]:
        return [Project(*row) for row in self._db.execute("SELECT * FROM projects ORDER BY name")]

    def aliases(self, project_id: str) -> list[str]:
        return self._db.column(
            "SELECT alias FROM project_aliases WHERE project_id = ? ORDER BY alias", (project_id,)
        )

    def folders(self) -> list[Path]:
        """Every working copy that a project was ever used from, gone or not."""
        aliases = self._db.column("SELECT DISTINCT alias FROM project_aliases ORDER BY alias")
        return [Path(alias.removeprefix(_FOLDER)) for alias in aliases if alias.startswith(_FOLDER)]

    def add(self, project: Project) -> None:
        self._db.execute("INSERT INTO projects VALUES (?, ?, ?)", project)

    def add_alias(self, alias: str, project_id: str, remote: str = "", birthmark: str = "") -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO project_aliases VALUES (?, ?, ?, ?)",
            (alias, project_id, remote, birthmark),
        )

    def _create(self, checkout: Checkout, remote: str) -> str:
        project_id = new_id()
        name = os.path.basename(remote or storable(checkout.root)).removesuffix(".git") or "root"
        self.add(Project(project_id, name, f"{slug(name)}-{project_id}"))
        return project_id

    def _named(self, alias: str) -> list[str]:
        return self._db.column(
            "SELECT project_id FROM project_aliases WHERE alias = ? ORDER BY rowid", (alias,)
        )

    def _by_folder(self, checkout: Checkout, remote: str) -> list[str]:
        rows = self._db.execute(
            "SELECT project_id, remote, birthmark FROM project_aliases WHERE alias = ? "
            "ORDER BY rowid",
            (_FOLDER + storable(checkout.root),),
        )
        # Another remote alone is a changed remote. With another birthmark too, it is an
        # unrelated repository cloned where the old one was.
        return [
            project_id
            for project_id, earlier_remote, birthmark in rows
            if earlier_remote in ("", remote) or birthmark == checkout.birthmark
        ]

    def _moved_here(self, checkout: Checkout) -> list[str]:
        rows = self._db.execute(
            "SELECT alias, project_id FROM project_aliases WHERE birthmark = ? AND birthmark != ''",
            (checkout.birthmark,),
        )
        return [id_ for alias, id_ in rows if not os.path.exists(alias.removeprefix(_FOLDER))]

    def _has_remote(self, project_id: str) -> bool:
        return any(alias.startswith(_REMOTE) for alias in self.aliases(project_id))


def _remote_alias(remote: str) -> str:
    # A clone of a local working copy belongs with that working copy.
    return (_FOLDER if remote.startswith("/") else _REMOTE) + remote
