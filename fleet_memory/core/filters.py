from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import Memory
from fleet_memory.core.properties import tag_key, with_parents
from fleet_memory.core.text import storable


class Filters(NamedTuple):
    """Search filters other than scope. `since` and `until` apply to the time of last change."""

    type: str | None = None
    author: str | None = None
    since: float | None = None
    until: float | None = None
    tag: str | None = None

    @classmethod
    def parse(
        cls,
        type: str | None,
        author: str | None,
        since: str | None,
        until: str | None,
        tag: str | None = None,
    ) -> "Filters":
        return cls(
            storable(type.strip().lower()) if type else None,
            storable(author) if author else None,
            clock.span(since)[0] if since else None,
            clock.span(until)[1] if until else None,
            storable(tag_key(tag)) if tag else None,
        )

    @property
    def narrows(self) -> bool:
        return self != Filters()

    def admit(self, memory: Memory) -> bool:
        in_time = (self.since or 0) <= memory.updated <= (self.until or memory.updated)
        is_of_type = self.type in (None, memory.type)
        is_by_author = self.author in (None, memory.author.agent)
        has_tag = self.tag is None or self.tag in with_parents(memory.tags)
        return in_time and is_of_type and is_by_author and has_tag
