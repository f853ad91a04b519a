"""The occasions for which the user has said that a memory is not relevant. They are local."""

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.store.database import Repository, marks

PROMPT, CALL = "prompt", "call"


class Irrelevant(NamedTuple):
    memory_id: str
    place: str
    """The key of the scope of the project in which it was said."""
    kind: str
    subject: str
    """For a call, its gist. For a prompt, the memory's words that it had too, a line each."""


class Irrelevance(Repository):
    def of(self, memory_ids: Sequence[str]) -> list[Irrelevant]:
        query = f"SELECT * FROM irrelevant WHERE memory_id IN ({marks(memory_ids)})"
        return list(map(Irrelevant._make, self._db.execute(query, memory_ids)))

    def add(self, said: Irrelevant) -> None:
        self._db.write("INSERT OR IGNORE INTO irrelevant VALUES (?, ?, ?, ?)", said)

    def drop(self, said: Irrelevant) -> None:
        query = "DELETE FROM irrelevant WHERE (memory_id, place, kind, subject) = (?, ?, ?, ?)"
        self._db.write(query, said)
