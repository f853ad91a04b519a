"""The records that the store hands out about memories, beside the memories themselves."""

from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core.memory import Author, Content, Memory


class State(StrEnum):
    LIVE = "live"
    WITHHELD = "withheld"
    """Its file cannot be read or holds a credential."""
    MISSING = "missing"
    """Its file vanished with many others, and the user has yet to restore or forget it."""
    TRASHED = "trashed"
    PURGED = "purged"


KEPT = (State.LIVE, State.WITHHELD, State.MISSING)


FORGOTTEN = (State.TRASHED, State.PURGED)


class Record(NamedTuple):
    """A memory with the store's own bookkeeping."""

    memory: Memory
    state: State
    number: int
    head: int
    revision_id: str
    path: str
    file_hash: str
    file_stat: str


class Revision(NamedTuple):
    sequence: int
    memory_id: str
    number: int
    action: str
    at: float
    author: Author
    content: Content
    id: str


class ProposalKind(StrEnum):
    HELD = "held"
    TIDY = "tidy"


class Facet(StrEnum):
    SCOPE = "scope"
    PROJECT = "project"
    """Filters by `ScopeRef.key`, so it also covers teams and threads."""
    TYPE = "type"
    TAG = "tag"
    AGENT = "agent"
    SOURCE = "source"
    LINK = "link"
    """Filters by the name key of a memory that is linked to."""


class RunRecord(NamedTuple):
    at: float
    work: str
    model: str
    calls: int
    tokens: int
    budget: int
