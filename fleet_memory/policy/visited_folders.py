"""The paths that a session's events name, and whether those lie in an excluded project."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.core.paths import is_absolute, resolve, server_of, slashed
from fleet_memory.core.shell_syntax import move
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.places import Places
from fleet_memory.policy.command_paths import command_paths
from fleet_memory.policy.ran_commands import parsed_command
from fleet_memory.store.projects import Projects

_ALL_BELOW = "/**"
"""The ending of a folder that was searched, with all that is inside it."""
_REFERENCE = r"""(?<![\w@])@(?:"([^"\n]{1,1000})"|((?:\\ |[^\s"'`]){1,1000}))"""
_NO_PATH = r"[\0\ud800-\udc7f\udd00-\udfff]"
"""The characters that the system refuses in a path."""
_LONGEST_PATH = 1_000
_MOST_REMEMBERED = 10_000
_LONGEST_NAME = 199
"""Agents cut the name of a folder that they call after a path."""


class NamedPaths:
    """Follows a session's working folder, to make the paths in its events absolute."""

    def __init__(self, user_home: Path | None, folder: str = "", shell_folder: str = "") -> None:
        self._home, self.folder = str(user_home or ""), folder
        self.shell_folder = shell_folder
        """Where the last command ended up. In some agents the next one starts there."""
        self._returned: set[str] = set()

    def take(self, event: said.Event) -> set[str]:
        return set(filter(_is_a_path, self._paths_of(event)))

    def take_new(self, event: said.Event) -> list[str]:
        """Like `take`, but leave out those that it returned not long ago."""
        new = []
        for path in self._paths_of(event):
            if path not in self._returned and _is_a_path(path):
                self._returned.add(path)
                new.append(path)
        if new and len(self._returned) > _MOST_REMEMBERED:
            self._returned.clear()
        return new

    def _paths_of(self, event: said.Event) -> Iterable[str]:
        # Every event comes here, and `match` takes three times as long.
        if isinstance(event, said.About):
            self.folder = self.folder or event.folder
        elif isinstance(event, said.WorkedIn):
            if not event.stays:
                return [self._absolute(event.folder) + _ALL_BELOW * event.is_searched]
            self.folder, self.shell_folder = event.folder, ""
        elif isinstance(event, said.ToolUse):
            return [self.folder]
        elif isinstance(event, said.Said):
            return self._of_prompt(event.text) if event.role == "user" else [self.folder]
        elif isinstance(event, said.Ran):
            return self._of_command(event)
        elif isinstance(event, said.Edited):
            return [self._absolute(event.path)]
        return ()

    def _of_prompt(self, text: str) -> Iterator[str]:
        yield self.folder
        for path in map("".join, re.findall(_REFERENCE, text) if "@" in text else ()):
            path = path.replace("\\ ", " ")
            bare = re.split(r"[#:,;!?)\]}]", path)[0].removesuffix(".")
            yield from map(self._absolute, (path, bare))

    def _of_command(self, ran: said.Ran) -> Iterator[str]:
        start = self._absolute(ran.folder)
        starts = {start} if ran.folder else {start, self.shell_folder or start}
        paths = command_paths(parsed := parsed_command(ran))
        # A working copy that is gone is recognised only by a path inside it.
        paths.named.append(move(parsed.ends_in, "end"))
        for folder in starts:
            whole = functools.partial(self._in_command, folder, ran.command)
            yield from (folder, *map(whole, set(paths.named)))
            yield from filter(_may_exist, map(whole, paths.inner))
            for operands, default in paths.searched:
                named = [p for p in map(whole, operands) if _may_exist(p) or glob.has_magic(p)]
                yield from (each + _ALL_BELOW for each in named or [whole(default)])
        if parsed.ends_in:
            ended_in = self._in_command(self.shell_folder or start, ran.command, parsed.ends_in)
            self.shell_folder = ended_in[:_LONGEST_PATH]

    def _in_command(self, folder: str, line: str, path: str) -> str:
        """Make a path absolute, also if it starts with a substitution for where the shell is."""
        before, is_substituted, after = path.partition("$()/" if "$()/" in path else "$()")
        if not is_substituted or before[-1:] not in ("", "/"):
            return self._absolute(path, folder)
        base = self._absolute(before, folder)
        if "--show-toplevel" in line and not server_of(base) and os.path.isdir(base):
            base = str(find_checkout(Path(base)).worktree)
        return self._absolute(after, base)

    def _absolute(self, path: str, base: str = "") -> str:
        if path.startswith(("~", "$")):
            path = re.sub(r"\A(?:~|\$HOME|\$\{HOME\})(?=[/\\]|\Z)", lambda _: self._home, path)
        return resolve(path, base or self.folder)


def _may_exist(path: str) -> bool:
    return bool(server_of(path)) or os.path.exists(path)


def _is_a_path(text: str) -> bool:
    is_plain = text.isascii() and "\0" not in text
    is_allowed = is_plain or not re.search(_NO_PATH, text)
    return is_allowed and len(text) < _LONGEST_PATH and is_absolute(text)


class VisitedFolders:
    """Maps paths to the working copies that they lie in, and tells which of those are excluded."""

    def __init__(self, projects: Projects, places: Places | None = None) -> None:
        self._projects, self._places = projects, places or Places()
        self.is_excluded = functools.cache(self._is_excluded)

    def of(self, path: str) -> set[str]:
        return set(map(storable, set(self._folders_of(path))))

    def any_excluded(self, paths: set[str]) -> bool:
        return any(self.is_excluded(folder) for path in paths for folder in self.of(path))

    def _is_excluded(self, folder: str) -> bool:
        searched = folder.removesuffix(_ALL_BELOW) or "/"
        if self._is_kept_for_an_excluded(searched):
            return True
        if not folder.endswith(_ALL_BELOW):
            return self._projects.excludes_folder(folder)
        starts = (f"{glob.escape(searched)}/{each}" for each in ("", "-", "*/", "*/-"))
        patterns = (start + name for start in starts for name in self._excluded_names)
        is_inside = self._projects.excludes_any_inside(searched)
        return is_inside or any(next(glob.iglob(pattern), None) for pattern in patterns)

    def _is_kept_for_an_excluded(self, folder: str) -> bool:
        """Return whether it holds an agent's own notes or transcripts of an excluded project."""
        names = self._excluded_names
        return bool(names) and not names.isdisjoint(map(_as_a_name, slashed(folder).split("/")))

    @functools.cached_property
    def _excluded_names(self) -> set[str]:
        projects = self._projects.all() if self._projects.has_exclusions() else ()
        copies = (at for p in projects if p.excluded for at in self._projects.working_copies(p.id))
        # The name for a folder at the top, such as `/app`, would fit any folder that is called so.
        return {_as_a_name(str(each)) for each in copies if each.parts[2:]} - {""}

    @functools.cached_property
    def _servers(self) -> set[str]:
        return {server_of(str(each)) for each in self._projects.folders()}

    def _folders_of(self, path: str) -> Iterator[str]:
        searched, is_deep, _ = path.partition(_ALL_BELOW)
        if (server := server_of(path)) and server not in self._servers:
            return  # to look there would sign the user in, wherever a command has named
        for real, folder, working_copies in self._places.of(searched or "/"):
            yield from working_copies
            if self._is_kept_for_an_excluded(folder):
                yield folder
            if is_deep and folder == real:
                yield f"{real}{_ALL_BELOW}"
            # It may lie in a working copy that is gone. Other such words are not stored.
            if folder not in (real, above := os.path.dirname(real)) and self.is_excluded(above):
                yield above


def _as_a_name(path: str) -> str:
    """Return a path as agents write it in the name of the folder that they keep for it."""
    name = re.sub(r"[^A-Za-z0-9]", "-", path).lstrip("-")[:_LONGEST_NAME]
    return name.lower() if name[1:3] == "--" else name  # after a drive, some agents lose the case
