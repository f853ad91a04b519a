from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import Memory
from fleet_memory.core.text import storable


class Filters(NamedTuple):
    """What a search is narrowed to, beside its scopes. Times are of the last change."""

    type: str | None = None
    author: str | None = None
    since: float | None = None
    until: float | None = None

    @classmethod
    def parse(
        cls, type: str | None, author: str | None, since: str | None, until: str | None
    ) -> "Filters":
        whole_day = clock.DAY if until and len(until) == len("2026-01-31") else 0
        return cls(
            storable(type.strip().lower()) if type else None,
            storable(author) if author else None,
            clock.parse(since) if since else None,
            clock.parse(until) + whole_day if until else None,
        )

    @property
    def narrows(self) -> bool:
        return self != Filters()

    def admit(self, memory: Memory) -> bool:
        in_time = (self.since or 0) <= memory.updated <= (self.until or memory.updated)
        return (
            in_time
            and self.type in (None, memory.type)
            and self.author in (None, memory.author.agent)
        )


FILTER_SQL = (
    "coalesce(type = ?, 1) AND coalesce(author = ?, 1) "
    "AND coalesce(updated >= ?, 1) AND coalesce(updated <= ?, 1)"
)
"""The same test on the index's `entries`, taking a `Filters` as its values."""
