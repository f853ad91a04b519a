"""The records that the store takes and hands out about memories, beside the memories themselves."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.memory import Author, Content, Memory
from fleet_memory.core.properties import tag_key, with_parents
from fleet_memory.core.text import storable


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
TRASH_DAYS = 30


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
    CORRECTION = "correction"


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


NO_BUDGET = 10**9
"""The budget of a run that only its end stops."""


class RunRecord(NamedTuple):
    at: float
    work: str
    model: str
    calls: int
    tokens: int
    budget: int

    @property
    def use(self) -> str:
        limit = f" of {self.budget:,}" * (self.budget < NO_BUDGET)
        return f"{self.tokens:,}{limit} tokens"


Reporter = Callable[[str, int, int], None]
"""A progress callback, called with a label for the work, the items done and their total."""


class Reason(StrEnum):
    """Why a memory was given unasked. It quotes nothing, so it can outlive a purge."""

    MEANING = "meaning"
    WORDS = "words"
    BOTH = "both"
    TRIGGER = "trigger"
    FILE = "file"
    NAME = "name"


class ActivityKind(StrEnum):
    START_TEXT = "start text"
    """It has what a session starts with, even if that is nothing; then by which route."""
    RULES = "rules"
    """Other agents' instruction files that it was given, by their hashes."""
    INDEX = "index"
    WHOLE = "whole"
    """The memories whose full text the session's index included."""
    STARTED = "started"
    """The memories in one subagent's index. Its `INDEX` is recorded with all the others'."""
    NAMED = "named"
    """The memories that the session's index only named."""
    PACK = "pack"
    TOOL = "tool"
    """Memories that were given with a tool call."""
    GUARD = "guard"
    """A call that a guard stopped: the memories' ids, then the call's hash."""
    SEARCH = "search"
    READ = "read"
    SAVE = "save"
    FORGET = "forget"
    FEEDBACK = "feedback"
    HELD = "held"
    TURN = "turn"
    """A prompt, with the process that ran its hook as in `RUN_BY`."""
    TURN_END = "turn end"
    PLANNING = "planning"
    """Marks the preceding `TURN` as being in plan mode."""
    COMPACTION = "compaction"
    RESUMED = "resumed"
    """It began with an earlier conversation, as a resume or a fork does."""
    UNCHANGED = "unchanged"
    """A save of the text that the memory had already."""
    CAPTURE = "capture"
    """A memory that was made of the user's own words."""
    COMMAND = "command"
    """A memory that the user changed by our command inside the agent."""
    HANDOFF = "handoff"
    """A brief that it was given, by the other conversation's id."""
    THREAD = "thread"
    """What others in the thread saved: the memories' ids, then `@` and the last revision seen."""
    CHANGES = "changes"
    """The memories of whose change it knows, with `-` if gone; then `@` and the last revision."""
    RUN_BY = "run by"
    """The id of the process that ran its start hook, if its agent names none. It may be a shell."""
    COMPANY = "company"
    """What it knows of the other sessions in its working tree, a word for each."""
    SHARED_FILE = "shared file"
    """It was told that another session has changed these files, which are given as hashes."""
    NOTICE = "notice"
    """The user was told of the changes recorded before this event."""
    CLOSED = "closed"
    """The user was told that the session has read from an excluded project."""


class Session(NamedTuple):
    id: str
    agent: str
    pid: int | None = None
    folder: str = ""
    transcript: str = ""
    launch: str = ""
    """The id of the launch that started the session. A launch's own record has its own id."""
    identity: str = ""
    """The name that its launch gave the agent, if any."""
    parent: str = ""
    access: str = ""
    """The access limit that its launch set, if any."""
    is_fork: bool = False
    started: float = 0.0
    ended: float | None = None
    process_start: str = ""
    """Its process's start time, once known, which tells it from a later one with the same id."""
    deny: str = ""
    """The rules that its launch set, with spaces between."""
    thread: str = ""
    """The thread that it shares with other launches, if any."""
    branch: str = ""
    continues: str = ""
    """The conversation whose work it carries on."""
    is_headless: bool = False
    """Whether its start showed that no person is there. A transcript may show that too."""
    worktree: str = ""
    """The real path of its folder's working tree."""
    seen: float = 0.0
    """When its last hook ran, to within a minute."""

    def to_json(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["process_start"], fields["is_headless"], fields["worktree"], fields["seen"]
        started, ended = clock.iso(self.started), self.ended and clock.iso(self.ended)
        return fields | {"started": started, "ended": ended, "deny": self.deny.split()}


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
