"""The agents' sessions, as their hooks and launches report them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.store.database import Database


class Session(NamedTuple):
    id: str
    agent: str
    pid: int | None = None
    folder: str = ""
    transcript: str = ""
    launch: str = ""
    parent: str = ""
    started: float = 0.0
    ended: float | None = None


class Sessions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def start(self, session: Session) -> None:
        with self._db.transaction(durable=False):
            self._db.execute(
                "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                session._replace(started=clock.now()),
            )

    def end(self, session_id: str) -> bool:
        """Also ends the sessions of a launch with this id. False if there is no such session."""
        with self._db.transaction(durable=False):
            changed = self._db.execute(
                "UPDATE sessions SET ended = coalesce(ended, ?1) WHERE id = ?2 OR launch = ?2",
                (clock.now(), session_id),
            )
        return changed.rowcount > 0

    def of_process(self, pid: int) -> Session | None:
        """The session that an agent's process is in now: clearing the screen starts another."""
        found = self._select("pid = ? AND ended IS NULL ORDER BY started DESC LIMIT 1", (pid,))
        return found[0] if found else None

    def _select(self, condition: str, values: Sequence[object]) -> list[Session]:
        rows = self._db.execute(f"SELECT * FROM sessions WHERE {condition}", values)
        return [Session._make(row) for row in rows]
