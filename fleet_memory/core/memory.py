"""The records of the store. NamedTuples, because hooks cannot afford to import dataclasses."""

import json
import operator
from enum import StrEnum
from typing import Any, NamedTuple

from fleet_memory.core import clock
from fleet_memory.core import properties as props
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.ids import digest, plain_hash
from fleet_memory.core.names import name_key, shared_key
from fleet_memory.core.text import with_plain_line_ends
from fleet_memory.core.validity import KEYS, Validity, validity_of

DEFAULT_TYPE = "project"
PREFERENCE_TYPES = ("user", "feedback")
"""The types of preferences and corrections."""
DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_RELATION = "related"
MENTIONS = "mentions"
"""The relation of a `[[name]]` in the text."""
SUBAGENT_MARK = "#"
"""Separates an agent's name from a subagent's. No agent or identity name may contain it."""


class Scope(StrEnum):
    """Who shares a memory. Ordered narrowest first, which is the order of name lookup."""

    THREAD = "thread"
    PROJECT = "project"
    TEAM = "team"
    USER = "user"

    @classmethod
    def parse(cls, word: str) -> "Scope":
        try:
            return cls(word.strip().lower())
        except ValueError:
            raise InvalidInput(f"Unknown scope {word!r}. Use {', '.join(cls)}.") from None


class ScopeRef(NamedTuple):
    """A scope with the id of its project, team or thread. Names are unique within one."""

    scope: Scope
    owner: str = ""

    @property
    def key(self) -> str:
        return f"{self.scope}:{self.owner}"

    @property
    def team(self) -> str:
        return self.owner.partition("-")[0] if self.scope is Scope.TEAM else ""

    @property
    def repository(self) -> str:
        """The id of the repository that a team's memories are for; empty if they are team-wide."""
        return self.owner.partition("-")[2] if self.scope is Scope.TEAM else ""

    @classmethod
    def of_team(cls, team: str, repository: str = "") -> "ScopeRef":
        return cls(Scope.TEAM, f"{team}-{repository}" if repository else team)

    @classmethod
    def from_key(cls, key: str) -> "ScopeRef":
        scope, _, owner = key.partition(":")
        return cls(Scope(scope), owner)


USER_SCOPE = ScopeRef(Scope.USER)


def repository_id(remote: str) -> str:
    """Return the id by which a team knows a repository, from its normalised git remote."""
    return digest(f"repository {remote}")[:16]


class Author(NamedTuple):
    agent: str = "user"
    session: str = ""
    branch: str = ""
    check: str = ""
    """`unchecked` if what its session had read is unknown; `approved` if the user approved;
    `captured` if the text is the user's own, taken from a prompt."""
    member: str = ""
    """The teammate whose device sent the change."""

    @property
    def credit(self) -> str:
        return f"{self.member} ({self.agent})" if self.member else self.agent

    def for_a_team(self, member: str) -> "Author":
        """Return what a team may know of the author, which is neither session nor branch."""
        return Author(self.agent, check=self.check, member=member)


UNCHECKED = "unchecked"
APPROVED = "approved"
CAPTURED = "captured"
SUPERSEDES = "supersedes"
"""The relation by which a memory takes another's place in the index and in packs."""
BUILT = "built:"
"""The prefix of `Memory.origin` for memories that the text model wrote."""
LEARNED = "learned:"
"""The prefix of `Memory.origin` for lessons and rules."""
UNCONFIRMED = "\n\nInferred, and not yet confirmed. "
"""What stands between an inferred rule and its quote. In the body, it reaches every reader."""


class Doubt(NamedTuple):
    """Why a memory is suspect."""

    kind: str
    detail: str


class Subagent(NamedTuple):
    """A subagent, as its definition describes it."""

    agent: str
    name: str
    scope: Scope | None = None
    """The scope of the subagent's own notes; None if it keeps none."""
    has_tools: bool = True
    """False if the subagent's tool list leaves out the memory tools."""

    @property
    def audience(self) -> str:
        """The entry of `Content.agents` that marks a memory as this subagent's own note."""
        return f"{self.agent}{SUBAGENT_MARK}{self.name}"

    def qualified(self, name: str) -> str:
        """Return `name` prefixed with the subagent's, as its notes share a scope with others."""
        return name.strip() and f"{self.name}/{self.unqualified(name.strip())}"

    def unqualified(self, name: str) -> str:
        return name.removeprefix(f"{self.name}/")


class Link(NamedTuple):
    relation: str
    target: str

    @classmethod
    def typed(cls, relation: str, target: str) -> "Link":
        """Return the link that someone means, who may write our one special relation otherwise."""
        is_special = relation.strip().lower() == SUPERSEDES
        return cls(SUPERSEDES if is_special else relation or DEFAULT_RELATION, target)


NOTE_FIELDS = ("name", "description", "body", "type", "properties")
"""The fields that an agent's own note has too."""


class Content(NamedTuple):
    """The fields of a memory that a revision can change. `fields.py` has what follows from them."""

    name: str
    description: str
    body: str
    type: str = DEFAULT_TYPE
    pinned: bool = False
    links: tuple[Link, ...] = ()
    agents: tuple[str, ...] = ()
    properties: str = ""
    """The note's own front matter, such as its title and tags, as lines of YAML."""

    @property
    def wording(self) -> str:
        return f"{self.name}\n{self.description}\n{self.body}"

    @property
    def text_hash(self) -> str:
        """A hash of the body, else of the description, that ignores whitespace differences.

        It identifies the same text under any name or front matter.
        """
        return plain_hash(self.body.strip() or self.description)

    @property
    def claim_hash(self) -> str:
        """A hash of the description and the body, which is all that the memory asserts."""
        return plain_hash(f"{self.description}\n{self.body}")

    @property
    def note_hash(self) -> str:
        """A hash of only the fields in an agent's native note, so a pin causes no write-back."""
        carried = [self.name, self.description, self.type, self.plain_body]
        return digest(json.dumps([*carried, self.properties] if self.properties else carried))

    @property
    def plain_body(self) -> str:
        return with_plain_line_ends(self.body).strip("\n").rstrip()

    def with_note(self, note: "Content") -> "Content":
        """Return it with another's `NOTE_FIELDS`."""
        return self._replace(**{name: getattr(note, name) for name in NOTE_FIELDS})

    def is_the_same_note(self, other: "Content") -> bool:
        return name_key(self.name) == name_key(other.name) and self.text_hash == other.text_hash

    def has_the_wording_of(self, other: "Content") -> bool:
        return self.wording.split() == other.wording.split()

    def says_the_same(self, other: "Content") -> bool:
        return self._replace(body=self.plain_body) == other._replace(body=other.plain_body)


class Memory(NamedTuple):
    """One memory at its current revision."""

    id: str
    name: str
    description: str
    body: str
    type: str
    pinned: bool
    links: tuple[Link, ...]
    agents: tuple[str, ...]
    scope_ref: ScopeRef
    project: str | None
    revision: int
    created: float
    updated: float
    author: Author
    origin: str
    suspect: tuple[Doubt, ...] = ()
    disputed: bool = False
    """Whether a change or a possible correction waits in Review, or is in conflict."""
    properties: str = ""
    successor: str | None = None
    """The name of the memory that supersedes it."""
    rule: bool = False
    """Whether the user stands behind this text: they pinned, guarded or accepted it."""
    gist: str = ""
    """What agents get in place of the description, if an edit of the body may have outdated it."""

    @property
    def scope(self) -> Scope:
        return self.scope_ref.scope

    @property
    def content(self) -> Content:
        return Content._make(_content_of(self))

    @property
    def headline(self) -> str:
        return self.gist or self.description

    @property
    def tags(self) -> tuple[str, ...]:
        return props.tags_in(self.properties) if self.properties else ()

    @property
    def validity(self) -> Validity:
        """Its `until`, `branch` and `folder`, each empty unless it is limited so."""
        return validity_of(self.properties)

    @property
    def properties_line(self) -> str:
        """The properties but the limits, in one line; empty if the description is that line."""
        own = self.properties
        own = props.without(own, KEYS.values()) if any(self.validity) else own
        line = props.as_line(own) if own else ""
        return "" if line == self.description else line

    @property
    def where(self) -> str:
        return f"project {self.project}" if self.project else f"{self.scope} scope"

    @property
    def is_built(self) -> bool:
        return self.origin.startswith(BUILT)

    @property
    def is_learned(self) -> bool:
        return self.origin.startswith(LEARNED)

    @property
    def is_inferred(self) -> bool:
        """Whether it is a model's reading of the user's words, which they have yet to accept."""
        return self.is_learned and UNCONFIRMED in self.body

    @property
    def provenance(self) -> str:
        """The word by which readers know that neither a person nor their agent saved it, or ""."""
        words = {"inferred": self.is_inferred, "learned": self.is_learned, "built": self.is_built}
        return next((word for word, holds in words.items() if holds), CAPTURED * self.is_captured)

    @property
    def is_captured(self) -> bool:
        return self.author.check == CAPTURED

    def to_json(self) -> dict[str, Any]:
        fields = {name: as_json(value) for name, value in self._asdict().items()}
        scope_ref = self.scope_ref
        del fields["scope_ref"]
        return fields | {
            "scope": str(scope_ref.scope),
            "project_id": scope_ref.owner if scope_ref.scope is Scope.PROJECT else None,
            "team_id": scope_ref.team or None,
            "team_wide": bool(scope_ref.team and not scope_ref.repository),
            "thread": scope_ref.owner if scope_ref.scope is Scope.THREAD else None,
            "properties": props.as_mapping(self.properties),
            "tags": list(self.tags),
            **{key: limit or None for key, limit in self.validity._asdict().items()},
            "expired": self.validity.has_expired,
            "created": clock.iso(self.created),
            "updated": clock.iso(self.updated),
            "built": self.is_built,
            "learned": self.is_learned,
            "inferred": self.is_inferred,
            "captured": self.is_captured,
            "conversation": self.author.session or None,
            "unchecked": self.author.check == UNCHECKED,
        }


_content_of = operator.attrgetter(*Content._fields)


def as_json(value: Any) -> Any:
    """Return a field's value with records as mappings and tuples as lists."""
    if hasattr(value, "_asdict"):
        return value._asdict()
    return list(map(as_json, value)) if isinstance(value, tuple) else value


class StaleRevision(FleetMemoryError):
    """The caller has not seen the text that its change would replace."""

    kind = "stale_revision"

    def __init__(self, cause: str, current: Memory) -> None:
        self.cause = cause
        self.current = current
        super().__init__(self.naming("revision"))

    def naming(self, argument: str) -> str:
        """Return the message, with a door's own name for the revision."""
        return (
            f"{self.cause} Merge your text with the current one and save again with {argument} "
            f"{self.current.revision}.\n\nCurrent description: {self.current.description}\n"
            f"Current body:\n{self.current.body}"
        )


def team_id(name: str) -> str:
    """Derive a team's id from its name, so rejoining finds its memories in a bundle or files."""
    return digest(f"team {shared_key(name)}")[:16]
