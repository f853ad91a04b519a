"""The work of the text model: its runs and pauses, and what it built from what."""

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.clock import delay_after, doubling, is_waiting
from fleet_memory.core.records import RunRecord
from fleet_memory.store import meta
from fleet_memory.store.database import Repository, marks

_PAUSES = doubling(5 * clock.MINUTE, 6 * clock.HOUR)
_LONGEST_ASKED_FOR = clock.DAY
_KEPT_RUNS = 200


class Pause(NamedTuple):
    model: str
    reason: str
    times: int
    until: float


class ModelRuns(Repository):
    def pause_of(self, model: str) -> Pause | None:
        """Return the pause recorded for this `model` setting, if any. It may already be over."""
        saved = self._db.get(meta.MODEL_PAUSE)
        return Pause(*saved) if saved and saved[0] == model else None

    def is_paused(self, model: str) -> bool:
        pause = self.pause_of(model)
        return bool(pause and is_waiting(pause.until, _LONGEST_ASKED_FOR))

    def pause(self, model: str, reason: str, at_least: float = 0) -> None:
        """Pause the model's work, for twice as long each time, up to a maximum."""
        times = earlier.times if (earlier := self.pause_of(model)) else 0
        seconds = delay_after(times + 1, _PAUSES)
        seconds = max(seconds, min(int(at_least) + 1, _LONGEST_ASKED_FOR))
        self._db.put(meta.MODEL_PAUSE, Pause(model, reason, times + 1, clock.now() + seconds))

    def end_pause(self) -> None:
        if self._db.get(meta.MODEL_PAUSE):
            self._db.put(meta.MODEL_PAUSE, None)

    def record(self, run: RunRecord) -> None:
        from fleet_memory.store.tallies import Tallies

        with self.transaction():
            Tallies(self._db).add_model_run(run.at, run.tokens)
            query = "INSERT INTO model_runs VALUES (?, ?, ?, ?, ?, ?)"
            added = self._db.execute(query, run).lastrowid or 0
            query = "DELETE FROM model_runs WHERE rowid <= ? AND at < ?"
            self._db.execute(query, (added - _KEPT_RUNS, run.at - clock.DAY))

    def join(self, work: str, since: float) -> None:
        """Make one record of the runs that were the parts of one command."""
        own = "FROM model_runs WHERE work = ? AND at >= ?"
        query = f"SELECT max(at), work, model, sum(calls), sum(tokens), budget {own} GROUP BY work"
        with self.transaction():
            whole = self._db.execute(query, (work, since)).fetchall()
            self._db.execute(f"DELETE {own}", (work, since))
            for run in whole:
                self._db.execute("INSERT INTO model_runs VALUES (?, ?, ?, ?, ?, ?)", tuple(run))

    def tokens_since(self, moment: float, works: Sequence[str]) -> int:
        query = f"SELECT total(tokens) FROM model_runs WHERE work IN ({marks(works)}) "
        return int(self._db.one(f"{query} AND at BETWEEN ? AND ?", (*works, moment, clock.now())))

    def latest(self, most: int) -> list[RunRecord]:
        rows = self._db.execute("SELECT * FROM model_runs ORDER BY rowid DESC LIMIT ?", (most,))
        return list(map(RunRecord._make, rows))


class Derivations(Repository):
    """Which memories were built from which conversations, and which of those were forgotten."""

    def add(self, conversation_id: str, memory_id: str) -> None:
        query = "INSERT OR IGNORE INTO derivations VALUES (?, ?)"
        self._db.execute(query, (conversation_id, memory_id))

    def built_from(self, conversation_ids: Sequence[str]) -> list[str]:
        query = "SELECT memory_id FROM derivations WHERE conversation"
        return self._db.column(f"{query} IN ({marks(conversation_ids)})", conversation_ids)

    def sources(self, memory_id: str = "") -> list[str]:
        """Return the conversations that this memory, or else any memory, was built from."""
        query = "SELECT DISTINCT conversation FROM derivations WHERE ?1 IN ('', memory_id)"
        return self._db.column(query, (memory_id,))

    def forget(self, conversation_id: str) -> None:
        query = "INSERT OR IGNORE INTO forgotten_conversations VALUES (?)"
        self._db.execute(query, (conversation_id,))

    def forgotten(self) -> set[str]:
        return set(self._db.column("SELECT id FROM forgotten_conversations"))
