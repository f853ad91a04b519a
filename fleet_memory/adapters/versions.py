"""Which versions of an agent an adapter knows, and which one is installed."""

import re
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.machine import Machine
from fleet_memory.configedit.draft import read_config
from fleet_memory.platform.home import HOME_VARIABLES, TEMP_VARIABLES
from fleet_memory.platform.programs import behind_shim, command_for, with_essentials

_NUMBER = r"(?<![\d.])\d{1,9}(?:\.\d{1,9}){1,3}"
_TIMEOUT = 15
_PACKAGE_DEPTH = 5


class Versions(NamedTuple):
    oldest: str = ""
    """An agent that is older than this is left alone."""
    newest: str = ""
    """The newest that the adapter was run with. A later one is treated like it."""
    package: str = ""
    """Its npm package, whose manifest spares running the program."""


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split("."))) if version else ()


def is_older(version: str, other: str) -> bool:
    """Return whether a version is known, and comes before the other."""
    return bool(version) and version_key(version) < version_key(other)


def version_in(text: object) -> str:
    found = re.search(_NUMBER, str(text))
    return found[0] if found else ""


def version_of_package(program: Path, package: str) -> str:
    """Return the version of the npm package that a program lies in, or ""."""
    for folder in behind_shim(program).parents[:_PACKAGE_DEPTH] if package else ():
        match read_config(folder / "package.json"):
            case {"name": str(name), "version": version} if name.startswith(package):
                return version_in(version)
    return ""


def version_by_running(program: Path, machine: Machine) -> str:
    """Return what `--version` says, or "". It gets an empty home, as some agents set one up."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        env = with_essentials(dict.fromkeys((*HOME_VARIABLES, *TEMP_VARIABLES), home))
        env["PATH"] = machine.env.get("PATH", "")
        try:
            said = subprocess.check_output(
                command_for(str(program), ["--version"], env),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                cwd=home,
                env=env,
                timeout=_TIMEOUT,
            )
        except (OSError, subprocess.SubprocessError):
            return ""
    return version_in(said.decode(errors="replace").strip().partition("\n")[0])
