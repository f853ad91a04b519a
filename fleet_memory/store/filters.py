from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import Memory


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
        times = (clock.parse(written) if written else None for written in (since, until))
        return cls(type.strip().lower() if type else None, author or None, *times)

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
