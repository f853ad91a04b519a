"""What sync keeps beside its bases: unmerged arrivals, resolutions and the ids of projects."""

import json
from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import ScopeRef
from fleet_memory.store.database import Repository
from fleet_memory.store.remotes import remote_of
from fleet_memory.store.sync_bases import UNSENT_PROMOTIONS


class ArrivalRow(NamedTuple):
    memory_id: str
    remote: str
    blob: str
    record: str
    model_tried: bool


class SyncTables(Repository):
    def arrivals(self, memory_id: str = "") -> list[ArrivalRow]:
        """Return what has arrived and was not merged, of this memory or else of all."""
        condition = "memory_id = ?" if memory_id else "? = ''"
        rows = self._db.execute(f"SELECT * FROM held_arrivals WHERE {condition}", (memory_id,))
        return list(map(ArrivalRow._make, rows))

    def put_arrival(self, row: ArrivalRow) -> None:
        self._db.execute("REPLACE INTO held_arrivals VALUES (?, ?, ?, ?, ?)", row)

    def drop_arrival(self, memory_id: str) -> None:
        self._db.execute("DELETE FROM held_arrivals WHERE memory_id = ?", (memory_id,))

    def note_model_tried(self, memory_id: str) -> None:
        query = "UPDATE held_arrivals SET model_tried = 1 WHERE memory_id = ?"
        self._db.write(query, (memory_id,))

    def add_resolution(
        self, memory_id: str, revisions: tuple[int, int, int], judgment: str
    ) -> None:
        """Record how a conflict was settled. The revisions are ours, theirs and the result."""
        row = (memory_id, *revisions, judgment, clock.now())
        self._db.execute("REPLACE INTO resolutions VALUES (?, ?, ?, ?, ?, ?)", row)

    def resolutions(self, since: float) -> list[tuple[str, int, int, int, str, float]]:
        query = "SELECT * FROM resolutions WHERE at > ? ORDER BY rowid DESC"
        return self._db.execute(query, (since,)).fetchall()

    def projects(self) -> list[tuple[str, str, list[str], str]]:
        """Return each project of the remote: its id there, its id here, its aliases and blob."""
        rows = self._db.execute("SELECT * FROM synced_projects ORDER BY rowid")
        return [(id_, local, json.loads(aliases), blob) for id_, local, aliases, blob in rows]

    def local_project(self, shared_id: str) -> str:
        query = "SELECT project_id FROM synced_projects WHERE id = ?"
        return self._db.one(query, (shared_id,)) or ""

    def shared_project(self, project_id: str) -> str:
        query = "SELECT id FROM synced_projects WHERE project_id = ? ORDER BY rowid"
        return self._db.one(query, (project_id,)) or project_id

    def put_project(self, shared_id: str, local_id: str, aliases: list[str], blob: str) -> None:
        query = "INSERT INTO synced_projects VALUES (?1, ?2, ?3, ?4) "
        query += "ON CONFLICT (id) DO UPDATE SET aliases = ?3, blob = ?4"
        self._db.execute(query, (shared_id, local_id, json.dumps(aliases), blob))

    def merge_projects(self, old_id: str, new_id: str) -> None:
        """Make the remote's id of one local project the first id of another."""
        first = "(SELECT min(rowid) - 1 FROM synced_projects)"
        with self.transaction():
            query = f"UPDATE synced_projects SET rowid = {first} WHERE id = ?"
            self._db.execute(query, (self.shared_project(old_id),))
            query = "UPDATE synced_projects SET project_id = ? WHERE project_id = ?"
            self._db.execute(query, (new_id, old_id))

    def resend_project(self, shared_id: str) -> None:
        self._db.execute("UPDATE synced_projects SET blob = '' WHERE id = ?", (shared_id,))

    def unsent_promotions(self, team: str) -> list[tuple[str, str]]:
        """Return the old and the new id of each memory that moved to a team which lacks it."""
        query = f"SELECT absorbed, survivor FROM ({UNSENT_PROMOTIONS}) WHERE team = ?"
        return self._db.execute(query, (team,)).fetchall()

    def originals_of_purged(self) -> list[str]:
        """Return the ids of the user's own memories that went to a team, which purged them."""
        return self._db.column(
            "SELECT absorbed FROM merges JOIN memories m ON m.id = absorbed "
            "JOIN synced s ON s.memory_id = survivor WHERE s.state = 'purged' AND s.channel != '' "
            "AND m.state IN ('trashed', 'purged') AND m.place NOT LIKE 'team:%'"
        )

    def holds(self, remote: str) -> dict[str, str]:
        """Return the id of the local proposal for each hold that came from a remote."""
        query = "SELECT id, proposal FROM received_holds WHERE channel = ?"
        return dict(self._db.execute(query, (remote,)))

    def put_hold(self, hold_id: str, remote: str, proposal_id: str) -> None:
        query = "REPLACE INTO received_holds VALUES (?, ?, ?)"
        self._db.execute(query, (hold_id, remote, proposal_id))

    def drop_hold(self, hold_id: str) -> None:
        self._db.execute("DELETE FROM received_holds WHERE id = ?", (hold_id,))


class Outcome(StrEnum):
    UNSENT = "unsent"
    WAITING = "waiting"
    APPROVED = "approved"
    REJECTED = "rejected"
    DECIDED = "decided"
    """It was reviewed, and later changes to the memory hide how."""


class SentHold(NamedTuple):
    id: str
    memory_id: str
    revision: int
    """The revision of that memory here which has what is proposed."""
    scope_ref: ScopeRef
    target: str
    """The id of the memory that approval would change or create."""
    base: str | None
    """The id of the revision that it would replace; None for a new memory."""
    outcome: Outcome = Outcome.UNSENT
    at: float = 0

    @property
    def is_open(self) -> bool:
        return self.outcome in (Outcome.UNSENT, Outcome.WAITING)


class SentHolds(Repository):
    def all(self, remote: str, outcome: Outcome | None = None) -> list[SentHold]:
        query = "SELECT id, memory_id, revision, place, target, base, outcome, at FROM sent_holds "
        query += "WHERE channel = ?1 AND coalesce(outcome = ?2, 1) ORDER BY at"
        rows = self._db.execute(query, (remote, outcome))
        return [
            SentHold(id_, memory, number, ScopeRef.from_key(key), target, base, Outcome(fate), at)
            for id_, memory, number, key, target, base, fate, at in rows
        ]

    def put(self, hold: SentHold, outcome: Outcome) -> None:
        row = (*hold[:3], hold.scope_ref.key, hold.target, hold.base, outcome, clock.now())
        query = "REPLACE INTO sent_holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, (*row, remote_of(hold.scope_ref)))

    def drop(self, hold_id: str) -> None:
        self._db.execute("DELETE FROM sent_holds WHERE id = ?", (hold_id,))
