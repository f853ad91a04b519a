"""The config edits that an adapter can ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class SetKey:
    """Set one of the agent's own settings. Undo restores its earlier value, or removes it."""

    path: KeyPath
    value: Any
    only_if_present: bool = False


@dataclass(frozen=True)
class Entry:
    """Add a table that we own, such as the server's. Keys others add to it stay until undo."""

    path: KeyPath
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Append:
    """Append an item to a list. An item that already runs our command is updated in place."""

    path: KeyPath
    item: Any


@dataclass(frozen=True)
class Default:
    """Set a required key if it is absent. Undo removes it only if the file holds nothing else."""

    path: KeyPath
    value: Any


Edit = SetKey | Entry | Append | Default


@dataclass(frozen=True)
class AgentLock:
    """The lock that the agent itself takes to write a file."""

    path: Path
    kind: Literal["mkdir", "flock"]


@dataclass(frozen=True)
class ConfigFile:
    """Edits to a JSON or TOML file, told apart by its suffix."""

    path: Path
    edits: Sequence[Edit]
    lock: AgentLock | None = None
    receipt: KeyPath = ()
    """A key that the agent ignores, where the values that `SetKey` replaced are noted as text.

    It lets another machine that shares the file undo our edits too.
    """
    purpose: str = ""
    """What the edits are for, in a few words. By default the preview works that out."""
    has_comments: bool = False
    """Whether the agent allows comments and trailing commas in this JSON file."""

    @property
    def syntax(self) -> str:
        return ".jsonc" if self.has_comments else self.path.suffix


@dataclass(frozen=True)
class NoteFile:
    """A marked block of text at the end of a Markdown file."""

    path: Path
    text: str
    syntax = ".md"
    purpose = "add a short note on using memory"


@dataclass(frozen=True)
class OwnFile:
    """A whole file of ours, such as a plugin. Once the user changes it, it is left alone."""

    path: Path
    text: str
    comment: str
    """A comment line of the file's language, with `{}` for its text."""
    purpose: str
    syntax = "own"


FileEdit = ConfigFile | NoteFile | OwnFile
_PURPOSES = {Entry: "add the memory server", Append: "add hooks", SetKey: "change its settings"}


def purpose_of(edit: FileEdit) -> str:
    if edit.purpose or not isinstance(edit, ConfigFile):
        return edit.purpose
    said = (_PURPOSES.get(type(each)) for each in edit.edits)
    return ", ".join(filter(None, dict.fromkeys(said)))
