"""The remotes that this device has joined: its user's own, and one for each team."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.store import meta
from fleet_memory.store.database import Database

PERSONAL = ""
"""The id of the user's personal remote. A team's remote has the team's id."""


@dataclass
class Remote:
    id: str
    url: str
    seen_tip: str = ""
    """The latest remote commit whose contents have been fully applied here."""
    tried_at: float = 0
    synced_at: float = 0
    failures: int = 0
    error: str = ""
    is_offline: bool = False
    problems: dict[str, str] = field(default_factory=dict)
    """The reason why each rejected file of the remote was not applied, by path."""
    wants_new_root: bool = False


def remote_of(place: ScopeRef) -> str:
    return place.owner if place.scope is Scope.TEAM else PERSONAL


class Remotes:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Remote]:
        records = self._db.column("SELECT record FROM channels ORDER BY id")
        return [Remote(**json.loads(record)) for record in records]

    def get(self, remote_id: str) -> Remote | None:
        return next((remote for remote in self.all() if remote.id == remote_id), None)

    def put(self, remote: Remote) -> None:
        with self._db.transaction(durable=False):
            record = json.dumps(asdict(remote))
            self._db.execute("REPLACE INTO channels VALUES (?, ?)", (remote.id, record))
            self._note_remotes()

    def drop(self, remote_id: str) -> None:
        """Remove a remote and its held changes. Sync bases are kept for the next remote."""
        with self._db.transaction():
            self._db.execute("DELETE FROM channels WHERE id = ?", (remote_id,))
            self._db.execute("DELETE FROM held_arrivals WHERE channel = ?", (remote_id,))
            self._note_remotes()

    def _note_remotes(self) -> None:
        """Copy the remotes' URLs to a safeguarded key, so a rebuilt database rejoins them."""
        self._db.put(meta.REMOTES, {remote.id: remote.url for remote in self.all()})
