"""The paths that a session's events name, and whether those lie in an excluded project."""

from __future__ import annotations

import functools
import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.core.shell import parse_line, paths_in
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.store.projects import Projects

_ALL_BELOW = "/**"
"""The ending of a folder that was searched, with all that is inside it."""
_REFERENCE = r"""(?<![\w@])@(?:"([^"\n]{1,1000})"|((?:\\ |[^\s"'`]){1,1000}))"""
_NO_PATH = r"[\0\ud800-\udc7f\udd00-\udfff]"
"""The characters that the system refuses in a path."""
_SEARCHERS = {"rg", "ag", "ack"}
_LONGEST_PATH = 1_000
_MOST_MATCHES = 500


class NamedPaths:
    """Follows a session's working folder, to make the paths in its events absolute."""

    def __init__(self, user_home: Path | None, folder: str = "", shell_folder: str = "") -> None:
        self._home = str(user_home or "")
        self.folder = folder
        self.shell_folder = shell_folder
        """Where the last command ended up. In some agents the next one starts there."""

    def take(self, event: said.Event) -> set[str]:
        paths = (each for each in self._paths_of(event) if len(each) < _LONGEST_PATH)
        return {each for each in paths if os.path.isabs(each) and not re.search(_NO_PATH, each)}

    def _paths_of(self, event: said.Event) -> Iterator[str]:
        match event:
            case said.About() if not self.folder:
                self.folder = event.folder
            case said.WorkedIn(stays=True):
                self.folder, self.shell_folder = event.folder, ""
            case said.WorkedIn():
                yield self._absolute(event.folder) + _ALL_BELOW * event.is_searched
            case said.Edited():
                yield self._absolute(event.path)
            case said.Ran():
                yield from self._of_command(event)
            case said.Said(role="user"):
                yield self.folder
                for path in map("".join, re.findall(_REFERENCE, event.text)):
                    path = path.replace("\\ ", " ")
                    bare = re.split(r"[#:,;!?)\]}]", path)[0].removesuffix(".")
                    yield from map(self._absolute, (path, bare))
            case said.Said() | said.ToolUse():
                yield self.folder

    def _of_command(self, ran: said.Ran) -> Iterator[str]:
        start = self._absolute(ran.folder)
        starts = {start} if ran.folder else {start, self.shell_folder or start}
        # The command that is added shows where the line's `cd`s have led.
        parsed = parse_line(f"{ran.command}\n: end")
        searches = any(
            run.program in _SEARCHERS
            or (run.program.endswith("grep") and any(map(_is_recursive_flag, run.words)))
            for run in parsed.runs
        )
        for folder in starts:
            paths = paths_in(ran.command, folder, self._home)
            yield from (folder, *paths)
            if searches:
                named = [each for each in paths if os.path.exists(each) or glob.has_magic(each)]
                yield from (each + _ALL_BELOW for each in named or [folder])
        ends = (each.folder for each in parsed.commands if each.words == [":", "end"])
        if moved := next(ends, ""):
            self.shell_folder = self._absolute(moved, self.shell_folder or start)[:_LONGEST_PATH]

    def _absolute(self, path: str, base: str = "") -> str:
        path = re.sub(r"\A(?:~|\$HOME|\$\{HOME\})(?=/|\Z)", lambda _: self._home, path)
        return os.path.normpath(os.path.join(base or self.folder, path))


class VisitedFolders:
    """Maps paths to the working copies that they lie in, and tells which of those are excluded."""

    def __init__(self, projects: Projects) -> None:
        self._projects = projects
        self.of = functools.cache(lambda path: frozenset(map(storable, self._folders_of(path))))
        self.is_excluded = functools.cache(self._is_excluded)
        self._checkout = functools.cache(find_checkout)

    def any_excluded(self, paths: set[str]) -> bool:
        return any(self.is_excluded(folder) for path in paths for folder in self.of(path))

    def _is_excluded(self, folder: str) -> bool:
        if folder.endswith(_ALL_BELOW):
            return self._projects.excludes_any_inside(folder.removesuffix(_ALL_BELOW) or "/")
        return self._projects.excludes_folder(folder)

    def _folders_of(self, path: str) -> Iterator[str]:
        searched, is_deep, _ = path.partition(_ALL_BELOW)
        for each in _expanded(searched or "/"):
            real = Path(os.path.realpath(each))
            folder = next(at for at in (real, *real.parents) if os.path.isdir(at))
            checkout = self._checkout(folder)
            yield from map(str, (checkout.root, checkout.worktree))
            if is_deep and folder == real:
                yield f"{real}{_ALL_BELOW}"
            # It may lie in a working copy that is gone. Other such words are not stored.
            if folder not in (real, real.parent) and self.is_excluded(str(real.parent)):
                yield str(real.parent)


def _is_recursive_flag(word: str) -> bool:
    return bool(re.match(r"-[a-zA-Z]{0,9}[rR]|--(?:dereference-)?recursive", word))


def _expanded(path: str) -> list[str]:
    """Return a path, and what its braces and wildcards match, up to a limit for each level."""
    found = [path]
    if braces := re.search(r"\{([^{}]*)\}", path):
        options = braces[1].split(",")[:20]
        found += (path[: braces.start()] + each + path[braces.end() :] for each in options)
    for pattern in list(filter(glob.has_magic, found)):
        level = ["/"]
        for part in filter(None, pattern.split("/")):
            matches = (each for at in level for each in glob.iglob(glob.escape(f"{at}/") + part))
            level = list(itertools.islice(matches, _MOST_MATCHES))
        found += level
    return found
