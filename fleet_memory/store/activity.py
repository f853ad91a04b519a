"""What sessions did, how much each memory is used, and the journal of events. No text."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.ids import is_id
from fleet_memory.core.records import ActivityKind, Reason
from fleet_memory.store.database import Database, Repository, marks

_SHORTEST_STEP = 20 * clock.HOUR
_LONGEST_STEP = 3 * clock.DAY
"""The most that one gap adds to an age, chosen so that a weekend counts in full."""


class DaysSeen(Repository):
    """Measures age for retention, in a way that a wrong clock cannot inflate.

    The time is recorded about once a day. An age is the sum of the gaps between those records, and
    each gap is capped, since a jump of the clock looks just like a long absence.
    """

    def record_today(self) -> None:
        if not clock.is_recent(self._db.one("SELECT max(at) FROM days_seen") or 0, _SHORTEST_STEP):
            with contextlib.suppress(sqlite3.Error), self._db.best_effort():
                self._db.execute("DELETE FROM days_seen WHERE at > ?", (clock.now(),))
                self._db.execute("INSERT OR IGNORE INTO days_seen VALUES (?)", (clock.now(),))

    def ago(self, days: float) -> float:
        """Return a timestamp known to be at least `days` days ago, or 0 if there is none."""
        left = days * clock.DAY
        # The newest note may be the wrong clock's own.
        query = "SELECT at FROM days_seen WHERE at <= ? ORDER BY at DESC LIMIT 1, -1"
        for later, earlier in itertools.pairwise(self._db.column(query, (clock.now(),))):
            if (step := min(later - earlier, _LONGEST_STEP)) >= left:
                return float(earlier + step - left)
            left -= step
        return 0


KEPT_DAYS = 30
_PRIME = 4_111_222_333
_GIVEN_UNASKED = (ActivityKind.PACK, ActivityKind.TOOL, ActivityKind.GUARD, ActivityKind.THREAD)
_USES = (ActivityKind.READ, *_GIVEN_UNASKED)
BY_HOOK, BY_SERVER = "hook", "server"
"""The routes of a start text."""


def server_key(agent_pid: int) -> str:
    """Return the key for what a server gave at its start, before any session was known."""
    return f"server-{agent_pid}"


class ActivityEvent(NamedTuple):
    kind: ActivityKind
    memory_ids: list[str]
    tokens: int
    at: float
    reasons: list[Reason]
    """Why each of the first memories was given, for a pack or a tool call."""
    subject: str = ""
    """The gist of the tool call that it came with, if that may be kept."""


class Activity:
    def __init__(self, db: Database, session: str) -> None:
        self._db, self._session = db, session

    def record(
        self,
        kind: ActivityKind,
        memory_ids: Iterable[str] = (),
        tokens: int = 0,
        reasons: Iterable[Reason] = (),
        subject: str = "",
    ) -> None:
        """Record an event and count the memories' use. Drop it rather than make an agent wait."""
        ids = list(memory_ids)
        row = (self._session, kind, " ".join(ids), tokens, clock.now(), " ".join(reasons), subject)
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():
            self._db.execute("INSERT INTO activity VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)
            for memory_id in filter(is_id, ids) if kind in _USES else ():
                UsageLog(self._db).record(memory_id, reads=kind is ActivityKind.READ)

    def events(self, after: int = 0) -> list[ActivityEvent]:
        query = "SELECT kind, memory_ids, tokens, at, reasons, subject FROM activity "
        query += "WHERE session = ? AND sequence > ? ORDER BY sequence"
        return [
            ActivityEvent(ActivityKind(kind), ids.split(), n, at, [*map(Reason, why.split())], call)
            for kind, ids, n, at, why, call in self._db.execute(query, (self._session, after))
        ]

    def in_context(self) -> set[str]:
        """Return the ids of the memories whose text the model has seen since compaction."""
        own = (ActivityKind.SAVE, ActivityKind.UNCHANGED, ActivityKind.CAPTURE)
        return self._since_compaction(*_USES, ActivityKind.CHANGES, *own)

    def given_whole(self) -> set[str]:
        """Return the ids of the memories that the model's current index holds in full."""
        return self._since_compaction(ActivityKind.WHOLE)

    def unannounced(self) -> list[ActivityEvent]:
        """The events since the user was last told of changes."""
        return self.events(self._last(ActivityKind.NOTICE))

    def has_index(self) -> bool:
        """Return whether the model has been given a memory index since its last compaction."""
        return self._last(ActivityKind.INDEX) > self._last(ActivityKind.COMPACTION)

    def start_route(self) -> str:
        """Return how the start text came since the last compaction, or "" if it has not."""
        is_there = self._last(ActivityKind.START_TEXT) > self._last(ActivityKind.COMPACTION)
        return self.latest(ActivityKind.START_TEXT)[0] if is_there else ""

    def had_start_text(self) -> bool:
        return bool(self._last(ActivityKind.START_TEXT) or self._last(ActivityKind.INDEX))

    def awaits_start_text(self) -> bool:
        """Return whether there was a compaction, and no start text since."""
        return self._last(ActivityKind.COMPACTION) > self._last(ActivityKind.START_TEXT)

    def rules_given(self) -> set[str]:
        return self._since_compaction(ActivityKind.RULES)

    def company(self) -> list[str]:
        """Return the words of the last `COMPANY` event, unless a compaction has followed it."""
        query = "SELECT memory_ids, kind FROM activity WHERE sequence = (SELECT max(sequence) "
        query += "FROM activity WHERE session = ? AND kind IN (?, ?))"
        values = (self._session, ActivityKind.COMPANY, ActivityKind.COMPACTION)
        words, kind = self._db.execute(query, values).fetchone() or ("", "")
        return str(words).split() if kind == ActivityKind.COMPANY else []

    def shared_files(self) -> set[str]:
        return self._since_compaction(ActivityKind.SHARED_FILE)

    def copy_from(self, other: "Activity") -> None:
        """Add another's events, with the times that they have there."""
        query = "INSERT INTO activity SELECT NULL, ?, kind, memory_ids, tokens, at, reasons, "
        query += "subject FROM activity WHERE session = ? ORDER BY sequence"
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():
            self._db.execute(query, (self._session, other._session))

    def clear(self) -> None:
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():
            self._db.execute("DELETE FROM activity WHERE session = ?", (self._session,))

    def tokens_this_turn(self) -> int:
        """Return the tokens recorded in the current turn, or 0 if no hook reports turns."""
        start = self._last(ActivityKind.TURN)
        query = "SELECT total(tokens) FROM activity WHERE session = ? AND sequence > ?"
        return int(self._db.one(query, (self._session, start))) if start else 0

    def tool_tokens_this_turn(self) -> int:
        """Return the tokens given with tool calls in this turn, or without turns in all."""
        return sum(e.tokens for e in self.events(self.turn()) if e.kind is ActivityKind.TOOL)

    def has_stopped(self, call_hash: str) -> bool:
        query = "SELECT 1 FROM activity WHERE session = ? AND kind = ? AND instr(memory_ids, ?)"
        values = (self._session, ActivityKind.GUARD, call_hash, self._last(ActivityKind.COMPACTION))
        return bool(self._db.one(f"{query} AND sequence > ?", values))

    def is_first_turn(self) -> bool:
        """Return whether this is the first prompt of a session whose start was reported."""
        query = "SELECT count(*) FROM activity WHERE session = ? AND kind = ?"
        is_first = self._db.one(query, (self._session, ActivityKind.TURN)) == 1
        reported = "SELECT 1 FROM sessions WHERE id = ?"
        return is_first and bool(self._db.one(reported, (self._session,)))

    def began(self) -> float:
        """Return the time of its first event on record, which a resume does not move, or 0."""
        query = "SELECT min(at) FROM activity WHERE session = ?"
        return float(self._db.one(query, (self._session,)) or 0)

    def turn(self) -> int:
        """Return a number that identifies the current turn, or 0 if no hook reports turns."""
        return self._last(ActivityKind.TURN)

    def is_in_a_turn(self) -> bool:
        return self._last(ActivityKind.TURN) > self._last(ActivityKind.TURN_END)

    def last_at(self) -> float:
        """Return the time of its last event or its subagents', or 0."""
        query = "SELECT max(at) FROM activity WHERE sequence IN (SELECT max(sequence) "
        query += "FROM activity WHERE session = ?1 UNION SELECT max(sequence) "
        query += "FROM activity WHERE session > ?1 || '/' AND session < ?1 || '0')"
        return float(self._db.one(query, (self._session,)) or 0)

    def latest(self, kind: ActivityKind) -> list[str]:
        """Return the ids that the last event of this kind has."""
        query = "SELECT memory_ids FROM activity WHERE sequence = ?"
        return str(self._db.one(query, (self._last(kind),)) or "").split()

    def is_planning(self) -> bool:
        return self._last(ActivityKind.PLANNING) > self._last(ActivityKind.TURN)

    def _since_compaction(self, *kinds: ActivityKind) -> set[str]:
        events = self.events(self._last(ActivityKind.COMPACTION))
        return {id_ for event in events if event.kind in kinds for id_ in event.memory_ids}

    def _last(self, kind: ActivityKind) -> int:
        query = "SELECT max(sequence) FROM activity WHERE session = ? AND kind = ?"
        return int(self._db.one(query, (self._session, kind)) or 0)


class Usage(NamedTuple):
    reads: int = 0
    confirmations: int = 0
    last_used: float = 0.0


class UsageLog(Repository):
    """What all sessions together have done with the memories."""

    def record(self, memory_id: str, reads: int = 0, confirmations: int = 0) -> None:
        query = "INSERT INTO usage VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE "
        query += "SET reads = reads + ?2, confirmations = confirmations + ?3, last_used = ?4"
        self._db.execute(query, (memory_id, reads, confirmations, clock.now()))
        self._db.execute("DELETE FROM marks WHERE memory_id = ? AND kind = 'unused'", (memory_id,))

    def of(self, memory_ids: Sequence[str]) -> dict[str, Usage]:
        query = f"SELECT * FROM usage WHERE memory_id IN ({marks(memory_ids)})"
        return {id_: Usage(*counts) for id_, *counts in self._db.execute(query, memory_ids)}

    def confirm(self, memory_id: str, session: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO confirmations VALUES (?, ?)", (memory_id, session))

    def confirming_sessions(self) -> dict[str, list[str]]:
        """Return, by memory id, the sessions that have confirmed it."""
        found: dict[str, list[str]] = {}
        for memory_id, session in self._db.execute("SELECT * FROM confirmations"):
            found.setdefault(memory_id, []).append(session)
        return found

    def subagents_of(self, session: str) -> list[str]:
        """Return the keys under which the activity of a session's subagents is recorded."""
        query = "SELECT DISTINCT session FROM activity WHERE session > ? AND session < ?"
        return self._db.column(query, (f"{session}/", f"{session}0"))

    def contacts_with(self, memory_id: str) -> list[tuple[str, ActivityKind, float]]:
        """Return each session that met a memory, in which way, and when it first did."""
        query = "SELECT session, kind, min(at) FROM activity WHERE instr(memory_ids, ?)"
        rows = self._db.execute(f"{query} GROUP BY 1, 2", (memory_id,))
        return [(id_, ActivityKind(kind), at) for id_, kind, at in rows]

    def last_given(self, session: str) -> float:
        """Return when a memory last reached a session, unasked or through a tool, or 0."""
        kinds = (ActivityKind.INDEX, ActivityKind.SEARCH, *_USES)
        query = f"SELECT max(at) FROM activity WHERE session = ? AND kind IN ({marks(kinds)})"
        return float(self._db.one(f"{query} AND memory_ids != ''", (session, *kinds)) or 0)

    def erase_subjects(self, session: str) -> None:
        """Erase which calls a session and its subagents made."""
        query = "UPDATE activity SET subject = '' WHERE session = ?1 OR "
        self._db.execute(f"{query} session > ?1 || '/' AND session < ?1 || '0'", (session,))

    def last_activity(self) -> float:
        return float(self._db.one("SELECT at FROM activity ORDER BY sequence DESC LIMIT 1") or 0)

    def drop_old(self) -> None:
        from fleet_memory.store.tallies import Tallies

        with self._db.transaction(durable=False):
            cutoff = DaysSeen(self._db).ago(KEPT_DAYS)
            Tallies(self._db).add_activity_before(cutoff)
            self._db.execute("DELETE FROM activity WHERE at < ?", (cutoff,))
            self._db.execute("DELETE FROM edits WHERE last < ?", (cutoff,))
            self._db.execute("DELETE FROM events WHERE at < ?", (cutoff,))


def file_key(path: str) -> str:
    """Return a short hash that stands for the file with this real path. hashlib is slow to load."""
    return f"{int.from_bytes(path.encode('utf-8', 'surrogatepass')) % _PRIME:x}"


class Edits(Repository):
    """Which files each session, or a subagent of it, has set out to change, by `file_key`."""

    def record(self, session: str, keys: Iterable[str]) -> None:
        query = "INSERT INTO edits VALUES (NULL, ?1, ?2, ?3, ?3) "
        query += "ON CONFLICT DO UPDATE SET last = ?3"
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():  # the call matters more
            for key in keys:
                self._db.execute(query, (session, key, clock.now()))

    def of(self, session: str) -> list[tuple[str, int, float, float]]:
        """Return each file's key, a number that rises, and the times of its first and last edit."""
        query = "SELECT file, number, first, last FROM edits WHERE session = ?"
        return self._db.execute(query, (session,)).fetchall()

    def drop(self, session: str, keys: Iterable[str]) -> None:
        with contextlib.suppress(sqlite3.Error), self._db.best_effort():
            for key in keys:
                self._db.execute("DELETE FROM edits WHERE session = ? AND file = ?", (session, key))


class Events(Repository):
    def record(
        self, kind: str, action: str, subject: str, scope_ref: str = "", session: str = ""
    ) -> None:
        """Record an event, within the transaction that made it happen."""
        row = (kind, action, subject, scope_ref, session, clock.now())
        self._db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

    def after(self, sequence: int, most: int) -> list[tuple[int, str, str, str, str, str, float]]:
        query = "SELECT * FROM events WHERE sequence > ? ORDER BY sequence LIMIT ?"
        return self._db.execute(query, (sequence, most)).fetchall()
