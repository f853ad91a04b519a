"""The records of conversations and documents."""

from typing import Any, NamedTuple

from fleet_memory.core import clock

Taint = tuple[str, str]
"""The kind and name of a `Reading`."""
PASTED = "text"
"""The key of the one document of a source that was pasted."""


class Conversation(NamedTuple):
    id: str
    agent: str
    project: str = ""
    folder: str = ""
    kinds: tuple[str, ...] = ()
    """Session kinds, and any of `delegated`, `read_only`, `older`, `asked` (summary wanted)."""
    parent: str = ""
    readings: tuple[Taint, ...] = ()
    is_witnessed: bool = True
    """Whether `readings` is a complete list of the outside content that the session read."""
    title: str = ""
    started: float = 0.0
    updated: float = 0.0
    touched: float = 0.0
    """When its transcript last grew, by this machine's clock."""
    last_entry: int = 0
    summarised_entry: int = 0
    summarised: float = 0.0

    def to_json(self) -> dict[str, Any]:
        shown = {key: getattr(self, key) for key in ("id", "agent", "folder", "title", "kinds")}
        return shown | {"started": clock.iso(self.started), "updated": clock.iso(self.updated)}


class ConversationEntry(NamedTuple):
    position: int
    role: str
    """`user`, `assistant` or `tool`."""
    at: float
    text: str

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"at": clock.iso(self.at)}


LOCAL, PRIVATE, PUBLIC = "local", "private", "public"
NEVER = -1.0


class DocumentSource(NamedTuple):
    name: str
    kind: str
    location: str
    place: str
    reach: str = LOCAL
    """Where its content comes from: this machine's files, a private address or a public one."""
    every: float = 0.0
    """Seconds between syncs; 0 for on demand, `NEVER` once it is removed."""
    synced: float = 0.0
    error: str = ""

    @property
    def is_due(self) -> bool:
        return self.every > 0 and not clock.is_recent(self.synced, self.every)

    def to_json(self) -> dict[str, Any]:
        about = {key: getattr(self, key) for key in ("name", "kind", "location", "error")}
        return about | {
            "scope": self.place.partition(":")[0],
            "every_seconds": max(self.every, 0),
            "removed": self.every == NEVER,
            "synced": clock.iso(self.synced) if self.synced else None,
        }


def document_heading(source: str, key: str, title: str) -> str:
    return source if key == title == PASTED else title or key  # one without a title has its key


class Document(NamedTuple):
    source: str
    key: str
    """Its path within the source, or its address."""
    title: str
    stamp: str
    """A version marker that changes whenever the document's original does."""
    text: int
    updated: float

    @property
    def heading(self) -> str:
        return document_heading(self.source, self.key, self.title)

    @property
    def is_markdown(self) -> bool:
        return self.key.lower().endswith((".md", ".markdown", ".mdx"))


class ArchiveFilter(NamedTuple):
    source: str = ""
    """A document source, or for conversations an agent."""
    folder: str = ""
    repository: str = ""
    """A project's name, or `*` for all. By default the caller's."""
    thread: str = ""
    since: float | None = None
    until: float | None = None
    automation: bool = False
