"""Reading addresses: the host of one, and that of a remote as the user typed it."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import refuse_secret

PROTOCOLS = ("https", "http", "ssh", "git", "file")
SERVER_KEY_PREFIX = "fleetmem_team_"
"""How a key to a team server starts. That is what tells its URL from a git remote's."""


def checked_url(given: str, cwd: Path) -> str:
    """Validate and return a remote's URL. A path is made absolute: the worker's cwd differs."""
    if not given.strip() or given.startswith("-") or not given.isprintable() or "::" in given[:20]:
        raise InvalidInput("That is no git remote. Give a URL, host:path, or a folder.")
    refuse_secret(given, "The remote")
    if "://" not in given:
        is_ssh = re.match(r"[^/]+:", given) and not os.path.isabs(given)
        return given if is_ssh else os.path.abspath(cwd / os.path.expanduser(given))
    try:
        parts = urlsplit(given)
    except ValueError:
        raise InvalidInput("The remote's URL cannot be read. Check its host.") from None

    if parts.scheme not in PROTOCOLS and "+" not in parts.scheme:  # a plugin's kind has one
        raise InvalidInput(f"A remote's URL starts with one of {', '.join(PROTOCOLS)}.")
    if parts.password:
        raise InvalidInput("The remote holds a password. Leave that to git's credential helper.")
    return given


def split_team_url(url: str) -> tuple[str, str]:
    """Return a team server's own URL, and the team that this URL names there, or ""."""
    found = re.fullmatch(r"(.+)/teams/([^/]+)", url)
    return (found[1], found[2]) if found else (url, "")


def host_of(address: str) -> str:
    """Return the host of a URL or of `host:port`, or "" if it is ambiguous or invalid."""
    if "\\" in address:  # parsers disagree on where such a host ends
        return ""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
