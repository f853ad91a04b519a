"""What users asked to be remembered: waiting for the end of its turn, or saved as typed."""

import json
from typing import NamedTuple

from fleet_memory.core.memory import Memory
from fleet_memory.store import meta
from fleet_memory.store.database import Repository
from fleet_memory.store.guards import Guards
from fleet_memory.store.links import reaches_readers_of
from fleet_memory.store.records import Records

_MOST_AWAITED = 100
UNTOLD = "captures"
"""The activity under which the captures are recorded that no session could tell the user of."""


class PendingCapture(NamedTuple):
    session: str
    agent: str
    folder: str
    launch: str
    access: str
    transcript: str
    is_request: bool
    """False for a correction."""
    text: str
    held_as: str
    """The id of the agent's memory for it, if that waits for approval."""
    turn: int
    at: float
    refusal: str = ""
    """Why its text could not be kept even this long."""
    offset: int = 0
    """The size of its transcript when it was typed."""
    branch: str = ""
    follows: str = ""
    """The id of the capture just before it, which it may correct."""


class Captures(Repository):
    def add(self, pending: PendingCapture) -> int:
        """Return the number by which a save can name it."""
        query = "INSERT INTO pending_captures VALUES (NULL, ?)"
        with self.transaction():
            return self._db.execute(query, (json.dumps(pending),)).lastrowid or 0

    def answer(self, number: int, session: str, held_as: str) -> None:
        """Settle a session's request by a save that names it. A save that is held cannot yet."""
        with self.transaction():
            if (pending := self.pending().get(number)) and session in ("", pending.session):
                self.take(number)
                if held_as:
                    row = (number, json.dumps(pending._replace(held_as=held_as)))
                    self._db.execute("INSERT INTO pending_captures VALUES (?, ?)", row)

    def give_way(self, captured_id: str, held_id: str) -> None:
        """Have a capture replaced by the agent's memory for it, once that is approved."""
        awaited = list(self._db.get(meta.CAPTURES_GIVING_WAY).items())[-_MOST_AWAITED:]
        self._db.put(meta.CAPTURES_GIVING_WAY, dict([*awaited, (held_id, captured_id)]))

    def pending(self) -> dict[int, PendingCapture]:
        rows = self._db.execute("SELECT * FROM pending_captures")
        return {number: PendingCapture(*json.loads(record)) for number, record in rows}

    def take(self, number: int) -> bool:
        """Remove one within a transaction. Return False if another process has done so."""
        query = "DELETE FROM pending_captures WHERE number = ?"
        return bool(self._db.execute(query, (number,)).rowcount)

    def memories(self) -> list[Memory]:
        """Return the live memories that are still in the words in which they were captured."""
        query = "SELECT id FROM memories INDEXED BY memories_captured "
        query += "WHERE source = 'captured' AND state = 'live'"
        records = filter(None, map(Records(self._db).get, self._db.column(query)))
        return [record.memory for record in records if record.memory.is_captured]

    def get(self, memory_id: str) -> Memory | None:
        """Return the one of `memories` that has this id."""
        query = "SELECT id FROM memories WHERE id = ? AND source = 'captured' AND state = 'live'"
        record = Records(self._db).get(self._db.one(query, (memory_id,)) or "")
        return record.memory if record and record.memory.is_captured else None

    def replaced_by(self, saved: Memory) -> list[Memory]:
        """Return the capture that stood in for a newly saved memory while that was held."""
        wanted = self._db.get(meta.CAPTURES_GIVING_WAY).get(saved.id)
        if not (wanted and (found := self.get(wanted)) and reaches_readers_of(saved, found)):
            return []
        return [] if Guards(self._db).has(found.id) else [found]
