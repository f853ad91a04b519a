"""A note's pin and links, transferred after its text since a link's target must exist first."""

from __future__ import annotations

import json
from typing import NamedTuple

from fleet_memory.core.memory import Content, Link, Memory


class NoteMetadata(NamedTuple):
    pinned: bool = False
    links: tuple[Link, ...] = ()

    @classmethod
    def load(cls, saved: str) -> NoteMetadata:
        pinned, links = json.loads(saved) if saved else (False, ())
        return cls(pinned, tuple(map(Link._make, links)))

    def dump(self) -> str:
        return json.dumps(self) if any(self) else ""

    def merged_into(self, content: Content, agreed: NoteMetadata) -> Content:
        """Apply only the note's changes since `agreed`, so that pins and links made here stay."""
        dropped = set(agreed.links) - set(self.links)
        known = set(agreed.links)
        added = (link for link in self.links if link not in known)
        links = [*(link for link in content.links if link not in dropped), *added]
        return content._replace(
            pinned=content.pinned if self.pinned == agreed.pinned else self.pinned,
            links=tuple(dict.fromkeys(links)),
        )


def ties_of(memory: Memory) -> str:
    return NoteMetadata(memory.pinned, memory.links).dump()
