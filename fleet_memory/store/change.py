"""A change to a memory, as the writer takes it."""

from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core.memory import Author, Content, Place
from fleet_memory.store.caller import Caller


class Action(StrEnum):
    SAVE = "save"
    IMPORT = "import"
    HAND_EDIT = "hand edit"
    PIN = "pin"
    UNPIN = "unpin"
    REVERT = "revert"
    FORGET = "forget"
    RESTORE = "restore"
    PURGE = "purge"
    MOVE = "move"
    LIMIT = "limit"
    MERGE = "merge"
    BUILD = "build"


class FileState(NamedTuple):
    path: str
    hash: str
    signature: str


class Past(NamedTuple):
    """What a memory from another home brings along."""

    created: float
    updated: float
    revision: int
    author: Author
    saved_again: bool = False
    """Whether its text was forgotten once, and then deliberately saved."""


class Change(NamedTuple):
    action: Action
    caller: Caller
    place: Place
    content: Content
    memory_id: str = ""
    """Empty for a new memory."""
    revision: int | None = None
    """The revision that the caller has seen, if the change depends on it."""
    origin: str = ""
    file: FileState | None = None
    """The file that already says this, when a hand edit is adopted."""
    author: Author | None = None
    """Who is credited, if not the caller: an import's source, or whose change was approved."""
    past: Past | None = None
