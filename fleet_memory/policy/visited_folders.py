"""The folders that a session's current turn has worked in."""

from __future__ import annotations

import os
import re
from pathlib import Path

from fleet_memory.adapters import transcripts as said

_CHANGE_OF_FOLDER = re.compile(
    r"""(?:^|[\s;&|("'])(?:cd|pushd|git -C|make -C)[ \t]+(?:--[ \t]+)?"""
    r"""(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&|)"']+))"""
)
_PATH = re.compile(r"""(?<![^\s=<>|;&(])[^\s=<>|;&():]*/[^\s<>|;&()]*""")
_LONGEST_PATH = 1_000
_MOST_PATHS = 100


class VisitedFolders:
    def __init__(self, folder: str = "", user_home: Path | None = None) -> None:
        self._folder = folder
        self._user_home = user_home
        self.folders: set[str] = set()

    def take(self, event: said.Event) -> None:
        match event:
            case said.About() if not self._folder:
                self._folder = event.folder
            case said.WorkedIn(stays=True):
                self._folder = event.folder
            case said.WorkedIn():
                self._add(self._folder, event.folder)
            case said.Ran():
                folder = self._folder
                for found in _CHANGE_OF_FOLDER.findall(event.command):
                    folder = self._add(folder, "".join(found))
                unquoted = re.sub("[\"']", "", event.command[: _LONGEST_PATH * 10])
                for path in _PATH.findall(unquoted)[:_MOST_PATHS]:
                    self._add(self._folder, path)
            case said.Said() | said.ToolUse():
                if isinstance(event, said.Said) and event.role == "user" and not event.call:
                    self.folders = set()
                self._add(self._folder, "")

    def _add(self, base: str, path: str) -> str:
        if self._user_home:
            path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(self._user_home), path)
        folder = os.path.normpath(os.path.join(base, path))
        if os.path.isabs(folder) and folder.isprintable() and len(folder) < _LONGEST_PATH:
            self.folders.add(folder)
        return folder
