"""What a remote holds: a `format` file, and JSON for each memory, project, hold and guard."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from fleet_memory.core import fields
from fleet_memory.core.call_patterns import LONGEST_PATTERN, MOST_PATTERNS
from fleet_memory.core.cues import checked_cues
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.hidden_text import find_hidden_text
from fleet_memory.core.ids import digest
from fleet_memory.core.limits import check_content, refuse_secret
from fleet_memory.core.memory import Author, Content
from fleet_memory.core.records import State

_ID = "[0-9a-f]{16}"


Id = Annotated[str, Field(pattern=f"^{_ID}$")]


ScopeKey = Annotated[
    str,
    Field(pattern=f"^(user:|project:{_ID}|team:{_ID}(-{_ID})?|thread:[a-z0-9][a-z0-9_-]{{0,79}})$"),
]
"""A `ScopeRef.key`. Every stored format calls it `place`."""


Moment = Annotated[float, Field(ge=0, lt=2**35)]


Short = Annotated[str, Field(max_length=4_096)]
Hashes = dict[Annotated[str, Field(pattern="^[0-9a-f]{64}$")], Literal["origin", "text", "line"]]
TextHash = Annotated[str, Field(pattern="^([0-9a-f]{64})?$")]
Patterns = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=LONGEST_PATTERN)]],
    Field(max_length=MOST_PATTERNS),
]
Cues = Annotated[list[str] | None, BeforeValidator(checked_cues)]
"""A model's cues for the text that they come with; None if no model was asked."""
FORMAT_PATH = "format"
LARGEST_FILE = 4 * 1024 * 1024
TEAM_SCOPE = "team:"
"""How a scope's key starts in a team's files. A repository's id follows, unless it is team-wide."""
ENCRYPTED_MARK = b"fleet-memory 1 encrypted\n"
HOW_TO_GET_THE_CODE = "On a device that has joined, `fleet-memory sync --join-code` prints it."
_PATH = re.compile(
    r"(?:memories/([0-9a-f]{2})/\1[0-9a-f]{14}|(?:projects|held|guards)/[0-9a-f]{16})\.json"
)
_Alias = Annotated[str, Field(pattern=r"^(remote|shared):[^\x00-\x1f]+$", max_length=1_024)]
File = TypeVar("File", "SharedMemory", "SharedProject", "SharedHold", "SharedGuard")


class DamagedFile(InvalidInput):
    """A file that no version of fleet-memory wrote. A device that has the item sends it again."""


class WrongCode(InvalidInput):
    """The join code that this device has, or lacks, does not fit the remote."""


_LATER_TYPES = {name: TypeAdapter(Content.__annotations__[name]) for name in fields.LATER_FIELDS}


class MemoryText(BaseModel, extra="allow"):
    """A memory's content and dates, as both a remote's file and a bundle hold them.

    Declared are the fields of the first release. One of `LATER_FIELDS` is absent if the sender does
    not know it, which does not mean that it was emptied.
    """

    name: str
    description: str
    body: str
    type: str
    pinned: bool
    links: list[tuple[str, Id]]
    agents: list[Short]
    created: Moment
    updated: Moment
    origin: Short

    @model_validator(mode="after")
    def _check_later_fields(self) -> Self:
        given = self.model_extra or {}
        self.__pydantic_extra__ = {
            name: kind.validate_python(given[name])
            for name, kind in _LATER_TYPES.items()
            if given.get(name) is not None
        }
        return self

    @property
    def absent_fields(self) -> list[str]:
        return [name for name in fields.LATER_FIELDS if not hasattr(self, name)]

    @property
    def content(self) -> Content:
        defaults = Content._field_defaults
        return fields.from_json(getattr(self, name, defaults.get(name)) for name in Content._fields)


class SharedMemory(BaseModel):
    id: Id
    place: ScopeKey | Literal["team:"]
    state: Literal[State.LIVE, State.TRASHED, State.PURGED]
    lineage: Annotated[list[Id], Field(min_length=1)]
    """The ids of every revision that was sent, ending with this one."""
    author: Author = Author()
    text: MemoryText | None = None
    hashes: Hashes = {}
    """For a forgotten memory, its tombstone: the kind of each hash."""
    merged_into: Id | None = None
    was_restored: bool = False
    cues: Cues = None
    """They are in the memory's own file, so that even an older device's purge takes them along."""
    outdated: bool = False
    """Whether an edit of the body outdated the description. It is no text, so that a teammate's
    agents get nothing that a review did not show."""

    @property
    def content(self) -> Content:
        """The content as it would be stored. Raises the errors that saving it would."""
        if self.text is None:
            raise InvalidInput("Its text is missing.")
        return check_content(self.text.content)

    def keeping_absent(self, content: Content, ours: Content) -> Content:
        """Return the content with our values of the fields that this file says nothing of."""
        absent = self.text.absent_fields if self.text else ()
        return content._replace(**{name: getattr(ours, name) for name in absent})


class SharedProject(BaseModel):
    id: Id
    name: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=255)]
    aliases: Annotated[list[_Alias], Field(max_length=100)]


class HeldChange(BaseModel):
    memory_id: Id
    place: ScopeKey | Literal["team:"]
    base: Id | None = None
    """The id of the revision that it would replace; None for a new memory."""
    text: MemoryText | None = None
    """None to forget the memory."""


class SharedHold(BaseModel):
    """Changes that wait for approval on another device, all or nothing."""

    id: Id
    author: Author
    reason: Short
    changes: Annotated[list[HeldChange], Field(min_length=1, max_length=1_000)]


class SharedGuard(BaseModel):
    """A guard, under its memory's id. It has no text, so a purge has no second copy to find."""

    id: Id
    place: ScopeKey | Annotated[str, Field(pattern=f"^team:({_ID})?$")]
    patterns: Patterns
    text_hash: TextHash
    version: Annotated[int, Field(ge=1, lt=2**53)]
    member: Short = ""


def text_of(content: Content, created: float, updated: float, origin: str = "") -> MemoryText:
    about = {"created": max(created, 0), "updated": max(updated, 0), "origin": origin}
    return MemoryText.model_validate(content._asdict() | about)


def check_format(mark: bytes | None, url: str, is_team: bool) -> None:
    """Refuse a remote whose `format` file is not the one that this device would write."""
    if mark == format_mark(not is_team):
        if is_team:
            raise InvalidInput(f"{url} holds a user's own memories. A team needs another.")
        raise InvalidInput(f"{url} is a team's. Join it with `fleet-memory teams join`.")
    if mark and mark.startswith(ENCRYPTED_MARK):
        raise WrongCode(
            f"{url} is encrypted, so give its join code with --code. {HOW_TO_GET_THE_CODE}"
        ).at("code", f"{url} is encrypted, so give its join code. {HOW_TO_GET_THE_CODE}")
    if mark != format_mark(is_team):
        raise InvalidInput(f"{url} has a newer format. Upgrade fleet-memory.")


def format_mark(is_team: bool) -> bytes:
    """Return the `format` file's bytes, which also keep personal memories off a team's remote."""
    return b"fleet-memory 1 team\n" if is_team else b"fleet-memory 1 personal\n"


def syncable(hashes: Mapping[str, str], is_team: bool) -> dict[str, str]:
    """Return the tombstone hashes that may be synced, which for a team excludes origins.

    An origin is one of the user's own paths, and forgetting it applies in every scope.
    """
    return {hashed: kind for hashed, kind in hashes.items() if kind != "origin" or not is_team}


def memory_path(memory_id: str) -> str:
    return f"memories/{memory_id[:2]}/{memory_id}.json"


def project_path(project_id: str) -> str:
    return f"projects/{project_id}.json"


def hold_path(hold_id: str) -> str:
    return f"held/{hold_id}.json"


def guard_path(memory_id: str) -> str:
    return f"guards/{memory_id}.json"


def hidden_name(path: str) -> str:
    """Return a name for a file that tells nothing to a device which never had it."""
    return digest(f"hidden {path}")[:16]


def encoded(file: BaseModel) -> bytes:
    return f"{file.model_dump_json(indent=1, exclude_defaults=True)}\n".encode()


def blob_id(data: bytes, object_format: str = "sha1") -> str:
    """Return the git blob id of these bytes."""
    blob = b"blob %d\0%s" % (len(data), data)
    return hashlib.new(object_format, blob, usedforsecurity=False).hexdigest()


def is_a_path(path: str) -> bool:
    return bool(_PATH.fullmatch(path))


def parse_memory(path: str, data: bytes | None) -> SharedMemory:
    shared = _parse(SharedMemory, memory_path, path, data)
    _check_labels([*shared.author, shared.text.origin if shared.text else ""])
    return shared


def parse_project(path: str, data: bytes | None) -> SharedProject:
    shared = _parse(SharedProject, project_path, path, data)
    _check_labels([shared.name, *shared.aliases])
    return shared


def parse_hold(path: str, data: bytes | None) -> SharedHold:
    shared = _parse(SharedHold, hold_path, path, data)
    _check_labels([*shared.author, shared.reason])
    for text in filter(None, (each.text for each in shared.changes)):
        check_content(text.content)
    return shared


def parse_guard(path: str, data: bytes | None) -> SharedGuard:
    shared = _parse(SharedGuard, guard_path, path, data)
    _check_labels([shared.member, *shared.patterns])
    return shared


def _parse(shape: type[File], path_of: Callable[[str], str], path: str, data: bytes | None) -> File:
    if not is_a_path(path):
        raise InvalidInput("No memory or project has such a path.")
    if data is None:
        raise InvalidInput(f"It is no plain file, or has over {LARGEST_FILE:,} bytes.")
    try:
        shared = shape.model_validate_json(data)
    except ValidationError as error:
        where = error.errors()[0]["loc"]  # its message may quote the text
        known = where and where[0] in shape.model_fields
        if known:
            raise InvalidInput(f"Its {where[0]} is missing or wrong.") from None
        raise DamagedFile("It is no JSON object.") from None
    if path != path_of(shared.id):
        raise InvalidInput("Its id is not the one in its path.")
    return shared


def _check_labels(labels: list[str]) -> None:
    joined = " ".join(labels)
    refuse_secret(joined, "Its author, origin or project")
    if max(map(len, labels)) > 4_096 or find_hidden_text(joined) or re.search("[\0-\x1f]", joined):
        raise InvalidInput("Its author, origin or project is too long, or not plain text.")
