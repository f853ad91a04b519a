"""The named threads, which several launches share."""

from __future__ import annotations

from fleet_memory.core import clock
from fleet_memory.store.database import Repository


class Threads(Repository):
    def open(self, name: str) -> None:
        with self.transaction():
            self._db.execute(
                "INSERT INTO threads VALUES (?1, ?2) ON CONFLICT DO UPDATE SET opened = "
                "coalesce(opened, ?2)",
                (name, clock.now()),
            )

    def close(self, name: str) -> None:
        with self.transaction():
            self._db.execute("REPLACE INTO threads VALUES (?, NULL)", (name,))

    def is_closed(self, name: str) -> bool:
        return bool(
            self._db.one("SELECT 1 FROM threads WHERE name = ? AND opened IS NULL", (name,))
        )

    def all(self) -> dict[str, float]:
        """Return when each open thread was opened, by its name."""
        return dict(self._db.execute("SELECT * FROM threads WHERE opened ORDER BY opened"))

    def members(self, name: str) -> list[str]:
        """Return the ids of a thread's launches, and of the sessions in them."""
        own = "SELECT id FROM sessions WHERE thread = ?1 AND thread != ''"
        query = f"{own} UNION SELECT id FROM unhooked_sessions WHERE launch IN ({own})"
        return self._db.column(query, (name,))
