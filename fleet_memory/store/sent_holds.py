"""The changes that this device proposed to a remote, and what became of them. Never their text."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import ScopeRef
from fleet_memory.store.database import Repository
from fleet_memory.store.remotes import remote_of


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
        rows = self._db.execute(
            "SELECT id, memory_id, revision, place, target, base, outcome, at FROM sent_holds "
            "WHERE channel = ?1 AND coalesce(outcome = ?2, 1) ORDER BY at",
            (remote, outcome),
        )
        return [
            SentHold(
                id_, memory, number, ScopeRef.from_key(scope_ref), target, base, Outcome(fate), at
            )
            for id_, memory, number, scope_ref, target, base, fate, at in rows
        ]

    def put(self, hold: SentHold, outcome: Outcome) -> None:
        row = (*hold[:3], hold.scope_ref.key, hold.target, hold.base, outcome, clock.now())
        self._db.execute(
            "REPLACE INTO sent_holds VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*row, remote_of(hold.scope_ref)),
        )

    def drop(self, hold_id: str) -> None:
        self._db.execute("DELETE FROM sent_holds WHERE id = ?", (hold_id,))
