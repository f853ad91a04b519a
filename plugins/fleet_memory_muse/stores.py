"""Matching Muse Code's memory folders with working copies."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fleet_memory.adapters.helpers import subfolders
from fleet_memory.plugin import NoteStore, Scope, find_checkout

_SLUG_CHARACTERS = 96
_LEVELS_PAST_THE_CUT = 3


def find(memory: Path, folders: Sequence[Path]) -> Iterator[NoteStore]:
    worktrees = (tree for folder in folders for tree in find_checkout(folder).linked_worktrees)
    starts = list(dict.fromkeys([*folders, *worktrees]))
    for folder in folders:
        notes = folder / ".agents" / "memory"
        if os.path.lexists(notes):
            inside = Path(os.path.realpath(notes)).is_relative_to(os.path.realpath(folder))
            yield NoteStore(notes, folder, problem="" if inside else "it links out of its project")
    names = []
    try:
        names = sorted(os.listdir(memory / "projects"))
    except FileNotFoundError:
        pass
    except OSError:
        yield NoteStore(memory / "projects", scope=Scope.USER)  # reading it reports the cause
    for name in (name for name in names if not name.startswith(".")):
        start = next((found for folder in starts if (found := _folder_named(folder, name))), None)
        problem = "" if start else "no working copy was found"
        yield NoteStore(memory / "projects" / name, start, problem=problem)
    yield NoteStore(memory / "personal", scope=Scope.USER, needs_confirmation=True)


def path_hash(folder: Path) -> str:
    """Return the 64-bit FNV-1a hash of a path in hex, as in Muse's project folder names."""
    hashed = 0xCBF29CE484222325
    for byte in os.fsencode(folder):
        hashed = ((hashed ^ byte) * 0x100000001B3) % 2**64
    return f"{hashed:016x}"


def _folder_named(folder: Path, name: str, levels_left: int = _LEVELS_PAST_THE_CUT) -> Path | None:
    """Return the folder, at or below `folder`, that Muse's project folder `name` stands for.

    The slug in the name guides the search, and its hash decides the match.
    """
    wanted_slug, _, wanted_hash = name.rpartition("-")
    if path_hash(folder) == wanted_hash:
        return folder
    slug = re.sub("[^A-Za-z0-9]", "-", str(folder)).lstrip("-")
    # How many dashes a character outside ASCII turns into is not documented.
    undashed = slug[:_SLUG_CHARACTERS].replace("-", "")
    if not (levels_left and wanted_slug.replace("-", "").startswith(undashed)):
        return None
    levels_left -= len(slug) >= _SLUG_CHARACTERS
    matches = (_folder_named(sub, name, levels_left) for sub in subfolders(folder))
    return next(filter(None, matches), None)
