"""A journal of what happened, for programs that follow along. It holds ids, never text."""

from fleet_memory.core import clock
from fleet_memory.store.database import Repository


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
