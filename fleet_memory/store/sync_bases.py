"""What this device and a remote last agreed on, for each memory."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.records import State
from fleet_memory.store import meta
from fleet_memory.store.database import Repository
from fleet_memory.store.remotes import PERSONAL, remote_of

_IN_CHANNEL = "iif(place LIKE 'team:%', substr(place, 6, 16), '') = ?1"
# Of an excluded project, only the forgetting of what was sent before goes out.
_EXCLUDED = "(SELECT 'project:' || id FROM projects WHERE excluded)"
# The original of a promoted memory leaves its remote only once the team has the memory.
UNSENT_PROMOTIONS = """
    SELECT absorbed, survivor, substr(new.place, 6, 16) AS team FROM merges
    CROSS JOIN memories new ON new.id = survivor CROSS JOIN memories old ON old.id = absorbed
    WHERE new.place LIKE 'team:%' AND new.state = 'live' AND old.state = 'trashed'
        AND NOT EXISTS (SELECT 1 FROM synced WHERE memory_id = survivor)
        AND EXISTS (SELECT 1 FROM revisions
            WHERE memory_id = survivor AND number = merges.revision AND action = 'move')
"""
_WAITING = f"""
    SELECT id FROM memories m WHERE NOT EXISTS (
        SELECT 1 FROM synced INDEXED BY synced_heads
        WHERE memory_id = m.id AND head = m.head AND blob != ''
    ) AND {_IN_CHANNEL} AND (place NOT IN {_EXCLUDED} OR (
        state IN ('trashed', 'purged') AND id IN (SELECT memory_id FROM synced)
    ))
    UNION SELECT memory_id FROM tombstones t WHERE NOT EXISTS (
        SELECT 1 FROM synced WHERE memory_id = t.memory_id
    ) AND {_IN_CHANNEL} AND place NOT IN {_EXCLUDED}
    UNION SELECT memory_id FROM synced WHERE blob = '' AND channel = ?1
        AND (state != 'live' OR place NOT IN {_EXCLUDED})
    EXCEPT SELECT memory_id FROM held_arrivals
    EXCEPT SELECT absorbed FROM ({UNSENT_PROMOTIONS}) WHERE team != ?1
"""


UNSENT = "unsent"
"""The `blob` of a memory that this device may not send."""
DROPPED = "dropped"
"""The `blob` of a memory that was erased here while its remote still has it."""


class SyncBase(NamedTuple):
    memory_id: str
    scope_ref: ScopeRef
    state: State
    head: int
    """The sequence number of the last local revision that need not be sent to the remote."""
    blob: str
    """The version of the remote's file; empty if the remote lacks a local change."""
    lineage: list[str]


class SyncBases(Repository):
    def get(self, memory_id: str) -> SyncBase | None:
        query = "SELECT place, state, head, blob, lineage FROM synced WHERE memory_id = ?"
        if (row := self._db.execute(query, (memory_id,)).fetchone()) is None:
            return None
        key, state, head, blob, lineage = row
        scope_ref = ScopeRef.from_key(key)
        return SyncBase(memory_id, scope_ref, State(state), head, blob, json.loads(lineage))

    def put(self, agreed: SyncBase) -> None:
        earlier = self.get(agreed.memory_id)
        if agreed.state is State.PURGED and not (earlier and earlier.state is State.PURGED):
            # The mirror has its text.
            self._db.put(meta.PURGE_PENDING, f"{agreed.memory_id} synced")
        row = (agreed.memory_id, remote_of(agreed.scope_ref), agreed.scope_ref.key, *agreed[2:5])
        query = "REPLACE INTO synced VALUES (?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, (*row, json.dumps(agreed.lineage)))

    def blobs(self, remote: str) -> dict[str, str]:
        query = "SELECT memory_id, blob FROM synced WHERE channel = ? AND blob != ''"
        return dict(self._db.execute(query, (remote,)))

    def send_again(self, memory_ids: Iterable[str], remote: str) -> None:
        query = "UPDATE synced SET blob = '' WHERE memory_id = ? AND channel = ?"
        for memory_id in memory_ids:
            self._db.execute(query, (memory_id, remote))

    def waiting(self, remote: str = PERSONAL) -> list[str]:
        """The ids of the memories and tombstones that the remote has yet to get."""
        return self._db.column(_WAITING, (remote,))

    def disown(self, memory_id: str, scope_ref: ScopeRef, head: int) -> None:
        """Cut an erased memory off from its remote: nothing is sent, and it may come back."""
        query = "UPDATE revisions SET id = lower(hex(randomblob(8))), "
        query += "action = iif(action = 'purge', 'expire', action) WHERE memory_id = ?"
        self._db.execute(query, (memory_id,))
        self.put(SyncBase(memory_id, scope_ref, State.TRASHED, head, DROPPED, []))

    def count_purged(self) -> int:
        return int(self._db.one("SELECT count(*) FROM synced WHERE state = ?", (State.PURGED,)))

    def memories_of(self, remote: str) -> list[str]:
        return self._db.column(f"SELECT id FROM memories WHERE {_IN_CHANNEL}", (remote,))
