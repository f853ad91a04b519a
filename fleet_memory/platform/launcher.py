"""The launcher in our home, and the commands by which agents' configs start it.

They do not start Python itself. So they name no path of this machine, stay the same through a
reinstall (an agent may tie its trust to the command's text), and do nothing where fleet-memory is
not set up.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core import paths, shell_text
from fleet_memory.platform.home import DEFAULT_NAME, LAUNCHER_NAME, WINDOWS_LAUNCHER_NAME

PROGRAM_NAME = "fleet-memory"
SHARED_FLAG = "--shared"
"""Marks a server's entry that finds us on PATH as ours, and not one that the user wrote."""
NATIVE_LAUNCHER_NAME = WINDOWS_LAUNCHER_NAME if sys.platform == "win32" else LAUNCHER_NAME


class Launcher(NamedTuple):
    root: Path
    """Our home."""
    user_home: Path | None = None
    """If our home lies in this folder, commands name it from there."""

    @property
    def from_user_home(self) -> str:
        """Our home's path from the user's, or "" if it is named in full."""
        is_inside = self.user_home and self.root.is_relative_to(self.user_home)
        return self.root.relative_to(self.user_home or "").as_posix() if is_inside else ""

    @property
    def home_option(self) -> list[str]:
        if self.from_user_home == DEFAULT_NAME:
            return []
        return ["--home", f"~/{self.from_user_home}" if self.from_user_home else str(self.root)]

    @property
    def for_this_system(self) -> tuple[str, ...]:
        """The program and arguments that our own arguments follow."""
        if sys.platform == "win32":
            return str(self.root / WINDOWS_LAUNCHER_NAME), *self.home_option
        return self.for_posix

    @property
    def for_posix(self) -> tuple[str, ...]:
        """It names no variable, and its paths stand only in shell text, which can quote them."""
        inside = self.from_user_home
        root = f"~/{shell_text.quote(inside)}" if inside else shell_text.quote(self.root.as_posix())
        script = f"[ ! -r {root}/{LAUNCHER_NAME} ] || . {root}/{LAUNCHER_NAME}"
        if inside != DEFAULT_NAME:
            script = f'set -- "$@" --home {root}; {script}'
        if inside:  # without a HOME, `~` would be a folder in the repository
            script = f"case ~ in /*) {script}; esac"
        return "/bin/sh", "-c", script, PROGRAM_NAME

    @property
    def for_a_script(self) -> dict[str, Sequence[str]]:
        """Both systems' program and arguments. That of Windows is as seen from the user's home."""
        program = f"{self.from_user_home or self.root.as_posix()}/{WINDOWS_LAUNCHER_NAME}"
        return {"posix": self.for_posix, "windows": [program, *self.home_option]}

    def sh_line(self, args: Sequence[str], or_else: str = "") -> str:
        """Return a hook's line. `or_else` is what it prints in place of no reply."""
        line = shell_text.join([*self.for_posix, *args])
        script = f'read -r reply || reply={or_else}; printf %s "$reply"'
        return f"{line} | /bin/sh -c '{script}'" if or_else else line

    def powershell_line(self, args: Sequence[str], or_else: str = "") -> str:
        """It begins with the call, since an agent may put a pipe before it."""
        inside = self.from_user_home
        path = f"{inside or self.root.as_posix()}/{WINDOWS_LAUNCHER_NAME}"
        program = shell_text.join_for_powershell([path])
        if inside:  # with braces, as agents fill in `$env` if there is a variable of that name
            rest = shell_text.quote_for_powershell(f"/{path}")
            program = f"(${{env:USERPROFILE}} + {rest})"
        call = f"& {program} {shell_text.join_for_powershell([*args, *self.home_option])}"
        if or_else:
            call += f" | & {{ begin {{ $r = '{or_else}' }} process {{ $r = $_ }} end {{ $r }} }}"
        instead = f"'{or_else}'; " if or_else else ""
        return f"{call}; exit 0; trap {{ {instead}exit 0 }}"

    def cmd_line(self, args: Sequence[str]) -> str:
        """It has no double quotes, which Node would escape in a way that cmd does not know."""
        escaped = shell_text.escape_for_cmd
        inside = self.from_user_home.replace("/", "\\")
        folder = f"%USERPROFILE%\\{escaped(inside)}" if inside else escaped(str(self.root))
        words = [f".\\{WINDOWS_LAUNCHER_NAME}", *args, *(["--home", "."] * bool(self.home_option))]
        return f"cd /d {folder} 2>nul && {' '.join(words)} 2>nul & exit 0"

    def line_for_every_system(
        self, args: Sequence[str], windows_shell: str, or_else: str = ""
    ) -> str:
        """Return one text of which each shell runs only its own part.

        A comment ends at a carriage return for PowerShell, and at a line feed for sh. cmd reads no
        further than the line feed, and `#:` is to it a drive that does not exist.
        """
        for_cmd = f": 2>nul & {self.cmd_line(args)} & rem " if windows_shell == "cmd" else ""
        return f"#{for_cmd}\r{self.powershell_line(args, or_else)}\n{self.sh_line(args, or_else)}"

    def hook_line(self, args: Sequence[str], windows_shell: str, or_else: str = "") -> str:
        if windows_shell or sys.platform == "win32":
            return self.line_for_every_system(args, windows_shell, or_else)
        return self.sh_line(args, or_else)


def runs_us(text: str) -> bool:
    """Return whether a text holds one of our commands, from any machine or home."""
    signs = (f"/{LAUNCHER_NAME}", WINDOWS_LAUNCHER_NAME, f'"{SHARED_FLAG}"')
    return PROGRAM_NAME in text and any(each in text for each in signs)


def is_of_another_machine(program: str) -> bool:
    """Return whether a program in a config of ours cannot be this machine's launcher."""
    is_foreign = paths.is_windows(program) != (sys.platform == "win32") or paths.server_of(program)
    # Only on Windows does our program's path differ between machines.
    is_another_users = sys.platform == "win32" and not os.path.exists(program)
    return bool(is_foreign) or is_another_users or not os.path.isabs(program)
