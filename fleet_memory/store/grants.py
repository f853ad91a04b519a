"""The rows of grants, of the hashes of their secrets, and of OAuth clients."""

import contextlib
import sqlite3
from typing import Any

from fleet_memory.core import clock
from fleet_memory.store.database import Repository, marks


class GrantTables(Repository):
    def rows(self) -> list[tuple[Any, ...]]:
        return self._db.execute("SELECT * FROM grants ORDER BY name").fetchall()

    def put(self, row: tuple[Any, ...]) -> None:
        self._db.write(f"REPLACE INTO grants VALUES ({marks(row)})", row)

    def note_use(self, grant_id: str) -> None:
        query = "UPDATE grants SET last_used = ? WHERE id = ?"
        with contextlib.suppress(sqlite3.OperationalError), self._db.best_effort():
            self._db.execute(query, (clock.now(), grant_id))

    def delete(self, grant_id: str) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM grants WHERE id = ?", (grant_id,))
            self._db.execute("DELETE FROM grant_secrets WHERE grant_id = ?", (grant_id,))

    def put_secret(self, hashed: str, grant_id: str, use: str, expires: float | None) -> None:
        """Store a secret in place of the grant's last one for this use. Expired ones go too."""
        query = "DELETE FROM grant_secrets WHERE use = ? AND (grant_id = ? OR expires < ?)"
        with self.transaction():
            self._db.execute(query, (use, grant_id, clock.now()))
            row = (hashed, grant_id, use, expires)
            self._db.execute("INSERT INTO grant_secrets VALUES (?, ?, ?, ?)", row)

    def holder_id(self, hashed: str, use: str) -> str:
        query = "SELECT grant_id FROM grant_secrets WHERE hash = ? AND use = ?"
        query += " AND coalesce(expires > ?, 1)"
        return self._db.one(query, (hashed, use, clock.now())) or ""

    def delete_secrets(self, *hashes_or_uses: str) -> None:
        with self.transaction():
            for each in hashes_or_uses:
                self._db.execute("DELETE FROM grant_secrets WHERE ? IN (hash, use)", (each,))

    def oauth_client(self, client_id: str) -> str | None:
        query = "SELECT record FROM oauth_clients WHERE id = ?"
        return self._db.one(query, (client_id,)) or None

    def register_oauth_client(self, client_id: str, record: str, most_unused: int) -> None:
        """Store a client's registration, and drop the oldest of those that have no grant."""
        with self.transaction():
            self._db.execute("INSERT INTO oauth_clients VALUES (?, ?)", (client_id, record))
            query = "DELETE FROM oauth_clients WHERE id NOT IN (SELECT client FROM grants) "
            query += "AND rowid <= (SELECT max(rowid) FROM oauth_clients) - ?"
            self._db.execute(query, (most_unused,))
