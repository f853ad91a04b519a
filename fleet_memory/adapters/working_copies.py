"""Finding the user's working copies under `repo_roots`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_DEPTH = 4
_NEVER_PROJECTS = {"node_modules", "__pycache__", "venv"}


def find_working_copies(roots: Iterable[Path]) -> list[Path]:
    """Return the repositories and the plain folders above them, as agents may start in either."""
    found = (folder for root in roots if os.path.isdir(root) for folder in _walk(root, 0))
    return list(dict.fromkeys(Path(os.path.realpath(folder)) for folder in found))


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    if depth == _DEPTH or (depth and os.path.exists(folder / ".git")):
        return
    try:
        names = sorted(entry.name for entry in os.scandir(folder) if _is_a_folder(entry))
    except OSError:
        return
    for name in names:
        if not name.startswith(".") and name not in _NEVER_PROJECTS:
            yield from _walk(folder / name, depth + 1)


def _is_a_folder(entry: os.DirEntry[str]) -> bool:
    """Return whether an entry is a folder, with a `stat` only for links. A link loop is not."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
