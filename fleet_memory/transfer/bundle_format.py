"""A bundle: JSON Lines. A header, projects, tombstones, memories, the rest, and an end mark."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from fleet_memory.adapters.notes.folder import read_text
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.fields import FIRST_FIELDS
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Author, Content
from fleet_memory.core.records import ProposalKind
from fleet_memory.store.projects import Alias
from fleet_memory.sync import records

FORMAT = 3
_LARGEST = 2 * 1024**3


class Header(BaseModel):
    record: Literal["fleet-memory bundle"] = "fleet-memory bundle"
    format: int
    left_out: list[records.Short] = []
    """What its home had and it has not, for the preview of an import."""


class End(BaseModel):
    record: Literal["end"] = "end"


class BundledProject(BaseModel):
    record: Literal["project"] = "project"
    id: records.Id
    name: Annotated[str, Field(min_length=1, max_length=255)]
    aliases: list[Alias]
    bound_to: records.Id | None
    excluded: bool


class BundledTombstone(BaseModel):
    record: Literal["tombstone"] = "tombstone"
    id: records.Id
    place: records.ScopeKey
    hashes: records.Hashes


class BundledMemory(records.MemoryText):
    record: Literal["memory"] = "memory"
    id: records.Id
    place: records.ScopeKey
    revision: Annotated[int, Field(ge=1, lt=2**31)]
    author: Author
    history: list[records.Short]
    """A hash of each revision, oldest first, which tells which of two homes is ahead."""
    cues: records.Cues = None
    outdated: bool = False
    """As in `records.SharedMemory`."""


class BundledChange(BaseModel):
    id: records.Id
    place: records.ScopeKey
    revision: Annotated[int, Field(ge=0, lt=2**31)]
    content: Content | None


class BundledHeld(BaseModel):
    record: Literal["held"] = "held"
    author: Author
    reason: records.Short
    changes: list[BundledChange]


class BundledSuggestion(BaseModel):
    record: Literal["suggestion"] = "suggestion"
    kind: Literal[ProposalKind.TIDY, ProposalKind.CORRECTION]
    author: Author
    reason: records.Short
    evidence: list[records.Short]
    changes: list[BundledChange]


class BundledGuard(BaseModel):
    record: Literal["guard"] = "guard"
    id: records.Id
    patterns: records.Patterns
    text_hash: records.TextHash


class BundledDocument(BaseModel):
    key: records.Short
    title: records.Short
    text: str
    updated: records.Moment


class BundledSource(BaseModel):
    record: Literal["source"] = "source"
    name: Annotated[str, Field(min_length=1, max_length=120)]
    kind: Literal["text", "file", "folder", "git", "web", "feed"]
    location: records.Short
    place: records.ScopeKey
    reach: Literal["local", "private", "public"]
    is_removed: bool
    documents: list[BundledDocument]


_Position = Annotated[int, Field(ge=0, lt=2**62)]


class BundledConversation(BaseModel):
    record: Literal["conversation"] = "conversation"
    id: Annotated[str, Field(min_length=1, max_length=200)]
    agent: records.Short
    project: records.Id | Literal[""]
    folder: records.Short
    kinds: list[records.Short]
    parent: records.Short
    entries: list[tuple[_Position, Literal["user", "assistant", "tool"], records.Moment, str]]


Extra = BundledHeld | BundledSuggestion | BundledGuard | BundledSource | BundledConversation
Line = Header | End | BundledProject | BundledTombstone | BundledMemory | Extra
_LINE: TypeAdapter[Line] = TypeAdapter(Annotated[Line, Field(discriminator="record")])


@dataclass
class Bundle:
    projects: list[BundledProject] = field(default_factory=list)
    tombstones: list[BundledTombstone] = field(default_factory=list)
    memories: list[BundledMemory] = field(default_factory=list)
    extras: list[Extra] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """The reason that each unreadable part could not be read, by its location."""

    def to_bytes(self) -> bytes:
        header = Header(format=FORMAT, left_out=self.left_out)
        lines = [header, *self.projects, *self.tombstones, *self.memories, *self.extras, End()]
        return "".join(f"{line.model_dump_json()}\n" for line in lines).encode()


def revision_hash(content: Content) -> str:
    values = list(content._replace(body=content.plain_body))
    while len(values) > len(FIRST_FIELDS) and not values[-1]:  # as an earlier release has it
        values.pop()
    return digest(json.dumps(values))[:16]


def read_bundle(path: Path) -> Bundle:
    file = read_text(path.parent, path, _LARGEST)
    lines = _lines(file.text)
    header = next(lines, (0, None))[1]
    if not isinstance(header, Header):
        cause = file.problem or "`fleet-memory export bundle FILE` writes one."
        raise InvalidInput(f"{path} is not a bundle. {cause}")
    if header.format > FORMAT:
        raise InvalidInput(f"{path} has format {header.format}. Upgrade fleet-memory to read it.")
    bundle, is_whole = Bundle(left_out=header.left_out), False
    for number, line in lines:
        match line:
            case BundledProject():
                bundle.projects.append(line)
            case BundledTombstone():
                bundle.tombstones.append(line)
            case BundledMemory():
                bundle.memories.append(line)
            case _ if isinstance(line, Extra):
                bundle.extras.append(line)
            case End():
                is_whole = True
            case str():
                bundle.problems[f"line {number}"] = f"Line {number} is damaged ({line})."
    if not is_whole:
        bundle.problems["the end"] = "The bundle is cut short, so memories may be missing."
    return bundle


def _lines(text: str) -> Iterator[tuple[int, Line | str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, _LINE.validate_json(line)
            except ValidationError as error:
                first = error.errors()[0]  # its message may quote the text
                cause = "not JSON" if first["type"] == "json_invalid" else "no known record"
                fields = first["loc"][1:]
                yield number, f"its {fields[0]} is missing or wrong" if fields else cause
