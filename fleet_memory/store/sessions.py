"""The agents' sessions, as their hooks and launches report them."""

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.processes import is_running
from fleet_memory.store.database import Database

_SAME_OCCASION = 5.0


class Session(NamedTuple):
    id: str
    agent: str
    pid: int | None = None
    folder: str = ""
    transcript: str = ""
    launch: str = ""
    """The launch that it belongs to. A launch's own record has its own id here."""
    identity: str = ""
    """The name that its launch gave the agent, if any."""
    parent: str = ""
    access: str = ""
    """The limit that its launch set, if any."""
    is_fork: bool = False
    started: float = 0.0
    ended: float | None = None


class Sessions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def start(self, session: Session) -> None:
        with self._db.transaction(durable=False):
            self._db.execute(
                "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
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
        found = self._select(
            "pid = ? AND ended IS NULL AND launch != id ORDER BY started DESC LIMIT 1", (pid,)
        )
        return found[0] if found else None

    def get(self, session_id: str, agent: str) -> Session | None:
        return next(iter(self._select("id = ? AND agent = ?", (session_id, agent))), None)

    def find(self, session_id: str) -> list[Session]:
        """By the start of its id; for a launch, with the sessions that it started."""
        return self._select(
            "instr(id, ?1) = 1 OR instr(launch, ?1) = 1 ORDER BY started", (session_id,)
        )

    def latest(self, limit: int) -> list[Session]:
        return self._select("1 ORDER BY started DESC LIMIT ?", (limit,))

    def launches_of(self, session_id: str, agent: str, folder: str, moment: float) -> list[Session]:
        """Its own record, if that knows its launch. Else the launches that it may belong to.

        Those are the ones in its folder at that time, of which no hook has named a session.
        """
        # A hook that was told its agent's process had that agent's environment, launch and all.
        if (own := self.get(session_id, agent)) and (own.launch or own.pid):
            return [own]
        return self._select(
            "launch = id AND agent = ?1 AND folder = ?2 AND started <= ?3 "
            "AND ?3 <= coalesce(ended, iif(pid, ?3, started + ?4)) "
            "AND id NOT IN (SELECT launch FROM sessions WHERE launch != id)",
            (agent, folder, moment, clock.DAY),
        )

    def limited_launches(self) -> list[Session]:
        return self._select("ended IS NULL AND launch = id AND access != '' ORDER BY started", ())

    def last_hook_run(self, agent: str) -> float | None:
        found = self._select("agent = ? AND launch != id ORDER BY started DESC LIMIT 1", (agent,))
        return found[0].started if found else None

    def end_vanished(self) -> None:
        """Close the sessions whose process ended without a word."""
        for session in self._select("ended IS NULL AND pid IS NOT NULL", ()):
            if not is_running(session.pid or 0):
                self.end(session.id)

    def claim(self, occasion: str, route: str) -> bool:
        """Where two of our hooks fire for one occasion, true for only one of their routes."""
        with self._db.transaction(durable=False):
            now = clock.now()
            self._db.execute("DELETE FROM hook_claims WHERE at < ?", (now - _SAME_OCCASION,))
            self._db.execute(
                "INSERT OR IGNORE INTO hook_claims VALUES (?, ?, ?)", (occasion, route, now)
            )
            holder = self._db.one("SELECT route FROM hook_claims WHERE occasion = ?", (occasion,))
        return bool(holder == route)

    def _select(self, condition: str, values: Sequence[object]) -> list[Session]:
        rows = self._db.execute(f"SELECT * FROM sessions WHERE {condition}", values)
        return [Session._make(row) for row in rows]
