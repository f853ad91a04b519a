"""Where paths lead on the disk, and into which working copies."""

import functools
import glob
import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fleet_memory.platform.checkout import find_checkout

_MOST_MATCHES = 500
_REMEMBERED = 10_000


class Place(NamedTuple):
    real: str
    """The path without links."""
    folder: str
    """The nearest folder that exists, which may be the path itself."""
    working_copies: tuple[str, str]
    """That folder's main working copy, and its own."""


class Places:
    """Remembers what it saw of the disk, so it serves one piece of work."""

    def __init__(self) -> None:
        remembered = functools.lru_cache(_REMEMBERED)
        self.of = remembered(self._of)
        self._parent = remembered(self._resolved)
        self._working_copies = remembered(_working_copies)

    def _of(self, pattern: str) -> list[Place]:
        """Return the places of an absolute path, and of what its braces and wildcards match."""
        return list(map(self._place, _expand_globs(pattern)))

    def _place(self, path: str) -> Place:
        above, name = os.path.split(path)
        if name in ("", ".", "..") or ".." in above or os.path.islink(path) or os.path.isdir(path):
            return self._resolved(path)
        parent = self._parent(above)
        return Place(os.path.join(parent.real, name), parent.folder, parent.working_copies)

    def _resolved(self, path: str) -> Place:
        folder = real = os.path.realpath(path)
        while not os.path.isdir(folder) and folder != (above := os.path.dirname(folder)):
            folder = above
        return Place(real, folder, self._working_copies(folder))


def _working_copies(folder: str) -> tuple[str, str]:
    checkout = find_checkout(Path(folder))
    return str(checkout.root), str(checkout.worktree)


def _expand_globs(path: str) -> list[str]:
    """Return a path, and what its braces and wildcards match, up to a limit for each level."""
    found = [path]
    if not re.search(r"[{*?[]", path):
        return found
    if braces := re.search(r"\{([^{}]*)\}", path):
        options = braces[1].split(",")[:20]
        found += (path[: braces.start()] + each + path[braces.end() :] for each in options)
    for pattern in list(filter(glob.has_magic, found)):
        anchor, *parts = Path(pattern).parts
        level = [anchor]
        for part in parts:
            matches = (each for at in level for each in _matches(at, part))
            level = list(itertools.islice(matches, _MOST_MATCHES))
        found += level
    return found


def _matches(folder: str, name: str) -> Iterable[str]:
    if glob.has_magic(name):
        return glob.iglob(os.path.join(glob.escape(folder), name))
    return filter(os.path.lexists, [os.path.join(folder, name)])
