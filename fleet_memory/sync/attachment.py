"""The project that a runner is attached to, in a file that outlives a lost database."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from fleet_memory.platform import files
from fleet_memory.platform.home import Home
from fleet_memory.store.remotes import PERSONAL
from fleet_memory.store.store import Store


def keep_attachment(home: Home, project: str) -> None:
    """Record the project, or with "" that the home is no runner's."""
    if project:
        files.write_atomically(_file(home), project.encode())
    else:
        _file(home).unlink(missing_ok=True)


def recover_attachment(store: Store) -> None:
    """Give the project back to the remotes that a rebuilt database has rejoined."""
    if project := (files.read_if_present(_file(store.home)) or b"").decode():
        remotes = store.remotes
        with store.transaction():
            own = remotes.get(PERSONAL)
            for each in remotes.all() if own and not own.project else ():
                remotes.put(replace(each, project=project))


def _file(home: Home) -> Path:
    return home.keys / ".attached"
