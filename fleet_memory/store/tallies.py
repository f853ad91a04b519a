"""Counts by the hour of what sessions were given, which outlast the events that they count."""

from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.store.database import Repository

MODEL = "model"
"""The kind under which the text model's runs are counted."""
_ADD = """ON CONFLICT DO UPDATE SET events = events + excluded.events,
    memories = memories + excluded.memories, tokens = tokens + excluded.tokens"""
# What a server gave before its session was known is recorded under both, at one time.
_OF_ACTIVITY = f"""SELECT CAST(at / {clock.HOUR} AS INTEGER), kind, count(*), sum(ids), sum(tokens)
    FROM (SELECT DISTINCT at, kind, tokens,
            length(memory_ids) - length(replace(memory_ids, ' ', '')) + (memory_ids != '') AS ids
        FROM activity WHERE (tokens OR kind = 'handoff') AND at >= ?1 AND at < ?2)
    WHERE true GROUP BY 1, 2"""


class Tally(NamedTuple):
    hour: int
    """Hours since the epoch."""
    kind: str
    """An `ActivityKind`, or `MODEL`."""
    events: int
    memories: int
    tokens: int


class Tallies(Repository):
    def since(self, moment: float) -> list[Tally]:
        """Return the counts from then on. An hour and a kind may come twice."""
        kept = f"SELECT * FROM tallies WHERE (hour + 1) * {clock.HOUR} > ?1"
        values = (moment, float("inf"))
        return list(map(Tally._make, self._db.execute(f"{kept} UNION ALL {_OF_ACTIVITY}", values)))

    def add_activity_before(self, moment: float) -> None:
        """Count the events that are about to be deleted."""
        self._db.execute(f"INSERT INTO tallies {_OF_ACTIVITY} {_ADD}", (0, moment))

    def add_model_run(self, at: float, tokens: int) -> None:
        query = f"INSERT INTO tallies VALUES (?, ?, 1, 0, ?) {_ADD}"
        self._db.execute(query, (int(at // clock.HOUR), MODEL, tokens))

    def learned_since(self, moment: float) -> list[float]:
        """Return when each live memory was made that this device saved, captured or learned."""
        query = "SELECT created FROM memories WHERE created >= ? AND +state = 'live' "
        return self._db.column(
            f"{query} AND source IN ('saved', 'captured', 'conversations')", (moment,)
        )
