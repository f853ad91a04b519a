"""Noting that something happened, where our home cannot be written."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.platform.files import PRIVATE_FILE, PRIVATE_FOLDER
from fleet_memory.platform.home import TEMP_VARIABLES


def _user() -> int:
    """On Windows each user has a temporary folder, and every file's owner reads as 0."""
    if sys.platform == "win32":
        return 0
    return os.getuid()


def _folder(env: Mapping[str, str]) -> Path:
    return Path(env.get(TEMP_VARIABLES[0]) or "/tmp", f"fleet-memory-{_user()}")


def leave_mark(env: Mapping[str, str], name: str) -> None:
    with contextlib.suppress(OSError):
        (folder := _folder(env)).mkdir(PRIVATE_FOLDER, exist_ok=True)
        if folder.lstat().st_uid == _user():
            (folder / name).touch(PRIVATE_FILE)


def has_mark(env: Mapping[str, str], name: str) -> bool:
    with contextlib.suppress(OSError):
        return (_folder(env) / name).lstat().st_uid == _user()
    return False
