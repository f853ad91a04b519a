"""The user's desktop and machine."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping

from fleet_memory.platform.programs import find_program

_TITLE = "fleet-memory"
_APPLESCRIPT = f'on run argv\ndisplay notification (item 1 of argv) with title "{_TITLE}"\nend run'


def show_notification(message: str, env: Mapping[str, str]) -> None:
    for name, *args in (("notify-send", _TITLE), ("osascript", "-e", _APPLESCRIPT)):
        if program := find_program(name, env):
            command = [str(program), *args, message]
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                subprocess.run(command, env=env, input=b"", capture_output=True, timeout=5)
            return


def has_a_browser() -> bool:
    """Return whether a graphical or chosen browser exists; a text one would use up the link."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, signs))
