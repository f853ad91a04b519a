"""The agents' sessions, as their hooks and launches report them."""

import contextlib
import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.archive_records import Taint
from fleet_memory.core.ids import digest
from fleet_memory.core.records import Session
from fleet_memory.platform.processes import is_running, start_of
from fleet_memory.store.activity import Events
from fleet_memory.store.database import Repository, marks

_SAME_OCCASION = 5.0
_ANNOUNCED_FOR = clock.HOUR
"""The agent may ask the user between its hook and the call."""
_ALL_KNOWN = """
    SELECT * FROM sessions UNION ALL
    SELECT u.id, u.agent, NULL, u.folder, '', u.launch, coalesce(l.identity, ''),
        coalesce(l.parent, ''), coalesce(l.access, ''), 0, u.started, l.ended, '', '',
        coalesce(l.thread, ''), '', '', 0, '', 0
    FROM unhooked_sessions u LEFT JOIN sessions l ON l.id = u.launch AND l.agent = u.agent
    WHERE u.id NOT IN (SELECT id FROM sessions)
"""
# An agent that filters the environment does not tell its hooks and servers of their launch.
_WITH_LIKELY_LAUNCH = f"""
    SELECT id, agent, pid, folder, transcript, iif(launch != '' OR pid, launch, coalesce((
        SELECT l.id FROM sessions l WHERE l.launch = l.id AND l.agent = k.agent
            AND l.folder = k.folder
            AND k.started BETWEEN l.started AND coalesce(l.ended, l.started + {clock.DAY})
        ORDER BY l.started DESC LIMIT 1
    ), '')) AS launch, identity, parent, access, is_fork, started, ended, process_start, deny,
        thread, branch, continues, is_headless, worktree, seen
    FROM known k
"""
UNNAMED = "unnamed"
"""The id of a session whose agent gave none."""
LONGEST_SILENCE = 30 * 60
"""A session whose process is unknown counts as gone after this, since it may have been killed."""


class Sessions(Repository):
    def start(self, session: Session) -> None:
        with self.transaction(durable=False):
            is_open = self._select("id = ? AND ended IS NULL", (session.id,))  # as at a compaction
            # A launch and its first session count as one.
            in_its_launch = self._select("launch = ? AND launch != ''", (session.launch,))
            is_told = is_open or [each.id for each in in_its_launch] == [session.launch]
            row = session._replace(started=clock.now(), seen=clock.now())
            self._db.execute(f"REPLACE INTO sessions VALUES ({marks(row)})", row)
            if not is_told:
                self._tell("started", session)

    def end(self, session_id: str) -> bool:
        """End a session, or a launch and its sessions. Return False if the id is unknown."""
        with self.transaction(durable=False):
            for each in self.listed(100, session_id):
                if each.launch == session_id:  # its hooks may not have known their launch
                    query = "UPDATE sessions SET launch = ? WHERE id = ?"
                    self._db.execute(query, (each.launch, each.id))
            found = self._select("id = ?1 OR launch = ?1", (session_id,))
            for each in [each for each in found if each.id != each.launch] or found:
                if each.ended is None:
                    self._tell("ended", each)
            query = "UPDATE sessions SET ended = coalesce(ended, ?1) WHERE id = ?2 OR launch = ?2"
            return self._db.execute(query, (clock.now(), session_id)).rowcount > 0

    def _tell(self, action: str, session: Session) -> None:
        Events(self._db).record("session", action, session.launch or session.id, "", session.id)

    def of_process(self, pid: int) -> Session | None:
        """Return the process's latest open session; clearing the screen starts a new one."""
        condition = "pid = ? AND ended IS NULL AND launch != id ORDER BY started DESC LIMIT 1"
        return next(iter(self._select(condition, (pid,))), None)

    def get(self, session_id: str, agent: str) -> Session | None:
        return next(iter(self._select("id = ? AND agent = ?", (session_id, agent))), None)

    def with_others(self, session_id: str, agent: str) -> tuple[Session | None, list[Session]]:
        """Return a session, and the others in its working tree that may be live, in one query."""
        query = """SELECT * FROM sessions WHERE id = ?1 AND agent = ?2 UNION ALL
            SELECT o.* FROM sessions s JOIN sessions o ON o.worktree = s.worktree
            WHERE s.id = ?1 AND s.agent = ?2 AND s.worktree != '' AND o.ended IS NULL
                AND o.id NOT IN (?1, ?3, o.launch)
                AND iif(o.pid, o.pid IS NOT s.pid, o.seen > ?4)"""
        values = (session_id, agent, UNNAMED, clock.now() - LONGEST_SILENCE)
        found = list(map(Session._make, self._db.execute(query, values)))
        own = next((each for each in found if each.id == session_id), None)
        others = (each for each in found if own and each is not own)
        return own, [s for s in others if not s.pid or is_running(s.pid, s.process_start)]

    def find(self, session_id: str) -> list[Session]:
        """Return the sessions whose id or launch id starts with this prefix, oldest first."""
        condition = "instr(id, ?1) = 1 OR instr(launch, ?1) = 1 ORDER BY started"
        return self._select(condition, (session_id,))

    def note_call(self, session: Session) -> None:
        """Record a session that calls a tool, in case that no hook tells of it."""
        row = (session.id, session.agent, session.folder, session.launch, clock.now())
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():  # the call matters more
            self._db.execute("INSERT OR IGNORE INTO unhooked_sessions VALUES (?, ?, ?, ?, ?)", row)

    def listed(self, limit: int, prefix: str = "") -> list[Session]:
        """Return the latest sessions, counting a launch and the session in it as one."""
        query = f"""WITH known AS ({_ALL_KNOWN}), placed AS ({_WITH_LIKELY_LAUNCH})
            SELECT * FROM placed WHERE (instr(id, ?1) = 1 OR instr(launch, ?1) = 1)
                AND NOT (launch = id AND id IN (SELECT launch FROM placed WHERE launch != id))
            ORDER BY started DESC LIMIT ?2"""
        return list(map(Session._make, self._db.execute(query, (prefix, limit))))

    def last_start(self, agent: str) -> float | None:
        query = f"SELECT max(started) FROM ({_ALL_KNOWN}) WHERE agent = ?"
        return float(at) if (at := self._db.one(query, (agent,))) else None

    def latest_of(self, agent: str, most: int) -> list[tuple[str, str, float]]:
        """Return the id, folder and start of an agent's latest sessions and launches."""
        query = f"SELECT id, folder, started FROM ({_ALL_KNOWN}) WHERE agent = ?"
        return self._db.execute(f"{query} ORDER BY started DESC LIMIT ?", (agent, most)).fetchall()

    def identities(self) -> list[str]:
        return self._db.column("SELECT DISTINCT identity FROM sessions WHERE identity != ''")

    def launches_of(self, session_id: str, agent: str, folder: str, moment: float) -> list[Session]:
        """Return the session's own record if its launch is known, else its possible launches.

        Those are the launches in its folder at that time for which no hook has reported a session.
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

    def last_hook_run(self, agent: str, folder: str = "") -> float | None:
        condition = "agent = ? AND launch != id AND ? IN ('', folder) ORDER BY started DESC LIMIT 1"
        found = self._select(condition, (agent, folder))
        return found[0].started if found else None

    def end_dead_sessions(self) -> None:
        """End the sessions whose process exited without reporting it."""
        for session in self._select("ended IS NULL AND pid IS NOT NULL", ()):
            if not is_running(session.pid or 0, session.process_start):
                self.end(session.id)
            elif not session.process_start and (start := start_of(session.pid or 0)):
                with self.transaction(durable=False):
                    query = "UPDATE sessions SET process_start = ? WHERE id = ? AND pid = ?"
                    self._db.execute(query, (start, session.id, session.pid))

    def claim(self, occasion: str, route: str) -> bool:
        """Return whether `route` was first to claim this event, for which two hooks may fire."""
        with self.transaction(durable=False):
            row = (occasion, route, now := clock.now())
            self._db.execute("DELETE FROM hook_claims WHERE at < ?", (now - _SAME_OCCASION,))
            self._db.execute("INSERT OR IGNORE INTO hook_claims VALUES (?, ?, ?)", row)
            holder = self._db.one("SELECT route FROM hook_claims WHERE occasion = ?", (occasion,))
        return bool(holder == route)

    def last_started(self) -> float:
        return float(self._db.one("SELECT max(started) FROM sessions") or 0)

    def with_launch(self, session_id: str) -> tuple[Session, Session] | None:
        """Return a session, or a launch's latest one, and the record that has its limits."""
        found = self.listed(100, session_id)
        session = next((each for each in found if session_id in (each.id, each.launch)), None)
        return session and (session, self.get(session.launch, session.agent) or session)

    def with_transcripts(self, most: int, prefix: str = "") -> list[Session]:
        """Return the latest sessions that a hook has reported."""
        condition = "id NOT IN (launch, ?) AND instr(id, ?) = 1 ORDER BY started DESC LIMIT ?"
        return self._select(condition, (UNNAMED, prefix, most))

    def named_transcripts(self, agent: str) -> list[tuple[str, str, str]]:
        """Return the transcript, id and folder of each session whose hooks named its file."""
        query = "SELECT transcript, id, folder FROM sessions WHERE agent = ? AND transcript != ''"
        return list(self._db.execute(f"{query} AND id != ?", (agent, UNNAMED)))

    def note(self, session: Session) -> None:
        """Record what can change while a session runs."""
        changing = ("branch", "transcript", "continues", "worktree", "seen")
        query = "UPDATE sessions SET " + ", ".join(f"{each} = ?" for each in changing)
        values = [getattr(session, each) for each in (*changing, "id", "agent")]
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():  # the next hook does it
            self._db.execute(f"{query} WHERE id = ? AND agent = ?", values)

    def announce_call(self, session: Session, tool: str, arguments: Mapping[str, Any]) -> None:
        """Record that a session is about to call one of our tools, whose call names no session."""
        with self.transaction(durable=False):
            now = clock.now()
            self._db.execute("DELETE FROM announced_calls WHERE at < ?", (now - _ANNOUNCED_FOR,))
            row = (_call_hash(session.agent, tool, arguments), session.id, now)
            self._db.execute("REPLACE INTO announced_calls VALUES (?, ?, ?)", row)

    def caller_of(self, agent: str, tool: str, arguments: Mapping[str, Any]) -> str:
        """Return the id of the session that last announced this call, or ""."""
        query = "SELECT session FROM announced_calls WHERE hash = ? AND at > ?"
        values = (_call_hash(agent, tool, arguments), clock.now() - _ANNOUNCED_FOR)
        return self._db.one(query, values) or ""

    def ids_in(self, pids: Sequence[int]) -> list[str]:
        """Return the ids of the open sessions of these processes."""
        return [each.id for each in self._select(f"ended IS NULL AND pid IN ({marks(pids)})", pids)]

    def _select(self, condition: str, values: Sequence[object]) -> list[Session]:
        rows = self._db.execute(f"SELECT * FROM sessions WHERE {condition}", values)
        return [Session._make(row) for row in rows]

    def record_taints(self, session: str, taints: Iterable[Taint]) -> None:
        """Record outside content before giving it to a session. If this fails, do not give it."""
        if session and (new := set(taints) - set(self.taints([session]))):
            with self.transaction():
                for kind, name in new:
                    query = "INSERT OR IGNORE INTO exposures VALUES (?, ?, ?)"
                    self._db.execute(query, (session, kind, name))

    def taints(self, sessions: Sequence[str]) -> list[Taint]:
        query = f"SELECT kind, name FROM exposures WHERE session IN ({marks(sessions)})"
        return self._db.execute(query, sessions).fetchall()


def _call_hash(agent: str, tool: str, arguments: Mapping[str, Any]) -> str:
    # Only texts count, since an agent may add flags of its own, or mend a number's type.
    texts = {
        key: text
        for key, text in arguments.items()
        if isinstance(text, str) and not text.isdecimal() and text.lower() not in ("true", "false")
    }
    return digest(json.dumps([agent, tool, texts], sort_keys=True))


class Threads(Repository):
    def open(self, name: str) -> None:
        query = "INSERT INTO threads VALUES (?1, ?2) "
        query += "ON CONFLICT DO UPDATE SET opened = coalesce(opened, ?2)"
        self._db.write(query, (name, clock.now()))

    def close(self, name: str) -> None:
        self._db.write("REPLACE INTO threads VALUES (?, NULL)", (name,))

    def is_closed(self, name: str) -> bool:
        query = "SELECT 1 FROM threads WHERE name = ? AND opened IS NULL"
        return bool(self._db.one(query, (name,)))

    def all(self) -> dict[str, float]:
        """Return when each open thread was opened, by its name."""
        return dict(self._db.execute("SELECT * FROM threads WHERE opened ORDER BY opened"))

    def members(self, name: str) -> list[str]:
        """Return the ids of a thread's launches, and of the sessions in them."""
        own = "SELECT id FROM sessions WHERE thread = ?1 AND thread != ''"
        query = f"{own} UNION SELECT id FROM unhooked_sessions WHERE launch IN ({own})"
        return self._db.column(query, (name,))
