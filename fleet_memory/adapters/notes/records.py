"""What a source tells the transfer engine."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from fleet_memory.core import properties
from fleet_memory.core.frontmatter import FrontMatter, split
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Link, Memory, Scope
from fleet_memory.core.note_text import content_of


@dataclass(frozen=True)
class NoteStore:
    """Notes outside our store. They need not exist yet."""

    folder: Path
    """Their folder, or the one file that holds them all."""
    working_copy: Path | None = None
    """A folder of the project that the notes belong to."""
    scope: Scope = Scope.PROJECT
    problem: str = ""
    """Why no project could be named for it. Its notes are then listed, never imported."""
    needs_confirmation: bool = False
    """Imported only when the user names a scope."""
    loaded: bool = False
    """Whether the agent reads it today, which makes it the place for a write-back."""
    remark: str = ""
    """Something the user should be told when it is read, such as why it lies where it does."""
    label: str = ""
    """A short name that the user may type instead of its path."""
    user_home: Path | None = None
    """What `~` means in its notes. The host sets it for an import by hand."""
    only_scope: bool = False
    """Whether `scope` is the only one that makes sense for it."""
    subagent: str = ""
    """The subagent whose own notes these are, if they are not the agent's."""


@dataclass(frozen=True)
class Note:
    path: Path
    content: Content
    hash: str
    """Changes when the note does: of the file's bytes, or of a section's text."""
    section: str | None = None
    """Which part of the file it is, where one file holds several notes."""
    problem: str = ""
    """Why it cannot be imported."""
    holds_secret: bool = False
    working_copy: Path | None = None
    """A folder of its project, if the note names one itself. That beats its store's scope."""
    links: tuple[Link, ...] = ()
    """Each target is the `key` of another note in the store. Needs `Source.keeps_ties`."""
    caveat: str = ""
    """What the user should know although it is imported."""
    is_hint: bool = False
    """Whether the file is missing, and this is what the index's pointer to it says."""

    @classmethod
    def invalid(cls, path: Path, problem: str, name: str = "", section: str | None = None) -> Note:
        return cls(path, Content(name or path.stem, "", ""), digest(problem), section, problem)

    @classmethod
    def part_of(cls, path: Path, section: str, content: Content) -> Note:
        """One of several notes in a file. `section` must stay the same while its text changes."""
        return cls(path, content, content.note_hash, section)

    @property
    def key(self) -> str:
        return str(self.path) if self.section is None else section_key(self.path, self.section)


@dataclass(frozen=True)
class OutgoingNote:
    """A memory that is about to be written as a note."""

    memory: Memory
    links: tuple[Link, ...] = ()
    """Its links, with names as their targets."""
    working_copy: Path | None = None
    """A folder of its project on this machine."""
    is_here: bool = True
    """False for a memory of another project or of a thread."""
    knows_properties: bool = False
    """Whether the memory has or ever had properties."""

    def front_matter(self, existing: str | None, others: Collection[str] = ()) -> FrontMatter:
        """Return the `existing` note's front matter, with the memory's properties as its own.

        `others` are the keys that the source's `read` does not give as properties.
        """
        front, body = split(existing or "")
        before = properties.without(content_of(front, body, "note").properties, others)
        after = properties.without(self.memory.properties, others)
        # A memory from before properties were kept must not wipe its note's.
        return properties.rewritten(front, before if self.knows_properties else "", after)


@dataclass(frozen=True)
class IndexFile:
    """The file of pointers that an agent loads at a session's start, and how much of it."""

    name: str = "MEMORY.md"
    lines: int = 200
    characters: int = 25_000


def section_key(path: Path, section: str) -> str:
    return f"{path}#{digest(section)[:12]}"


def without_properties(note: Note, keys: Collection[str]) -> Note:
    """Return the note without these properties, which its source reads as something else."""
    if not note.content.properties:
        return note
    kept = properties.without(note.content.properties, keys)
    return replace(note, content=note.content._replace(properties=kept))
