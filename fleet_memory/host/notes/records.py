"""What a source tells the transfer engine."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Content, Scope


@dataclass(frozen=True)
class NoteStore:
    """A folder of notes outside our store. It need not exist yet."""

    folder: Path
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

    @property
    def key(self) -> str:
        return str(self.path) if self.section is None else section_key(self.path, self.section)


@dataclass(frozen=True)
class IndexFile:
    """The file of pointers that an agent loads at a session's start, and how much of it."""

    name: str = "MEMORY.md"
    lines: int = 200
    characters: int = 25_000


def section_key(path: Path, section: str) -> str:
    return f"{path}#{digest(section)[:12]}"
