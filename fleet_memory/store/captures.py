"""What users asked to be remembered: waiting for the end of its turn, or saved as typed."""

import json
from typing import NamedTuple

from fleet_memory.core.memory import Memory
from fleet_memory.core.overlap import states
from fleet_memory.core.text import printable, shorten
from fleet_memory.store.database import Repository
from fleet_memory.store.guards import Guards
from fleet_memory.store.links import reaches_readers_of
from fleet_memory.store.records import Records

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
    is_general: bool
    turn: int
    at: float
    refusal: str = ""
    """Why its text could not be kept even this long."""
    offset: int = 0
    """The size of its transcript when it was typed."""


class Captures(Repository):
    def add(self, pending: PendingCapture) -> None:
        query = "INSERT INTO pending_captures VALUES (NULL, ?)"
        self._db.write(query, (json.dumps(pending),))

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

    def replaced_by(self, saved: Memory) -> list[Memory]:
        """Return the captures whose fact a newly saved memory states, for all their readers."""
        guards, text = Guards(self._db), saved.content.wording
        others = (m for m in self.memories() if m.id != saved.id and reaches_readers_of(saved, m))
        return [each for each in others if not guards.has(each.id) and states(each.body, text)]

    def kept_line(self, memory: Memory) -> str:
        earlier = Records(self._db).link_names(memory.content).values()
        instead = "".join(f', in place of "{name}"' for name in earlier)
        said = shorten(memory.description, 80)
        return printable(f'fleet-memory kept your words as "{memory.name}"{instead}: {said}')
