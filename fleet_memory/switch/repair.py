"""Finding damaged databases, and replacing them from a backup or with new ones."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.errors import Attention
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.platform.home import Home
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store import backups, meta
from fleet_memory.store.meta import Key
from fleet_memory.store.store import Store

_ONLY_IN_STATE = "earlier revisions, the trash and held changes"
_KEPT_IN_FILES = "Memories, what was forgotten, exclusions, keys and the way to `off` are kept."


def damaged_databases(home: Home) -> dict[Path, str]:
    found = {path: backups.check_integrity(path) for path in (home.state, home.archive, home.index)}
    if backups.is_archive_lost(home):
        found[home.archive] = "it was deleted or emptied"
    return {path: damage for path, damage in found.items() if damage}


def databases_to_replace(home: Home) -> list[Path]:
    """Return the damaged databases, plus a rebuilt `state.db` if it has a sound backup."""
    found = list(damaged_databases(home))
    if home.state not in found and backups.newest_sound_backup(home, home.state):
        with Store(home) as store:
            found += [home.state] if store.get(meta.REBUILT) else []
    return found


def consequence(home: Home, database: Path) -> str:
    """Return a message that says how this database would be replaced, and what would be lost."""
    if database == home.index:
        return f"{database} is built anew. Nothing is lost."
    backup = backups.newest_sound_backup(home, database)
    when = backup and clock.iso(backup.stat().st_mtime)
    how = f"is restored from its backup of {when}" if backup else "has no backup, and starts anew"
    since = " since then" if backup else ""
    if database == home.state:
        return f"{database} {how}. Lost{since}: {_ONLY_IN_STATE}. {_KEPT_IN_FILES}"
    return (
        f"{database} {how}. Lost{since}: conversations and documents. `fleet-memory conversations "
        "sync` reads the transcripts that the agents still have, and documents can be added again."
    )


def replace_databases(home: Home, databases: list[Path]) -> None:
    """Replace each database with its newest sound backup, or start it anew.

    The caller must stop the worker first. What the files hold is put back when the store is next
    opened.
    """
    with locked(home.lock("purge"), -1), locked(home.lock("store"), -1):
        for database in databases:
            if database != home.index:
                backups.replace_database(
                    home, database, backups.newest_sound_backup(home, database)
                )
    with Store(home) as store:
        if {home.state, home.index} & set(databases):
            store.index.discard()
        if home.state in databases:
            store.put(meta.REBUILT, None)


def clear_repaired_notices(store: Store) -> Iterator[str]:
    """Clear the notices that `doctor --fix` resolves, and yield what is left to tell the user."""
    if store.get(meta.REBUILT):
        yield f"state.db was rebuilt with no backup. Lost: {_ONLY_IN_STATE}. {_KEPT_IN_FILES}"
    notices: list[Key[Any]] = [meta.REBUILT, meta.COPIED_BACK, meta.MOVED]
    for key in filter(store.get, notices):
        store.put(key, None)


def unfound_projects(runtime: Runtime) -> Iterator[Attention]:
    """After the home has moved, yield a notice for each project whose folders are gone.

    Only projects that have memories or are excluded, and have no git remote to find them by, count.
    """
    projects, counts = runtime.store.projects, runtime.store.records.counts()
    for project in projects.all() if runtime.store.get(meta.MOVED) else ():
        folders = projects.working_copies(project.id)
        is_found = projects.remotes(project.id) or any(map(os.path.isdir, folders))
        matters = project.excluded or ScopeRef(Scope.PROJECT, project.id) in counts
        if folders and matters and not is_found:
            verb = "exclude" if project.excluded else f"move {project.id}"
            message = f"Since this home moved, the project {project.name} is not at {folders[0]}."
            step = f"If it lives on, run `fleet-memory projects {verb} FOLDER`."
            yield Attention("project_not_found", f"{message} {step}")
