"""Which outside content the user has chosen to trust."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fleet_memory.adapters.transcripts import Reading
from fleet_memory.adapters.wiring import SERVER_NAME
from fleet_memory.core.paths import is_absolute, slashed
from fleet_memory.core.remote_urls import host_of
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.settings import Settings
from fleet_memory.platform.checkout import Checkout, find_checkout, normalise_remote

_NAMED = 3
Readings = Iterable[tuple[Any, str]]
_SETTINGS = {"host": "trusted_hosts", "remote": "trusted_remotes", "server": "trusted_servers"}
_PLAIN_NAME = re.compile(r"[\w.:/-]{1,100}")


def outside_content(readings: Readings, settings: Settings, checkout: Checkout | None) -> str:
    """Describe the first few untrusted sources among the readings; "" if all are trusted."""
    named = (untrusted_source(Reading(kind, name), settings, checkout) for kind, name in readings)
    found = list(dict.fromkeys(filter(None, named)))
    return ", ".join(found[:_NAMED]) + (", and more" if found[_NAMED:] else "")


def sources_to_trust(
    readings: Readings, settings: Settings, checkout: Checkout | None
) -> tuple[tuple[str, str], ...]:
    """Return the setting and the entry that would trust each untrusted source that has a name."""
    found: dict[tuple[str, str], None] = {}
    for kind, name in readings:
        if kind in _SETTINGS and untrusted_source(Reading(kind, name), settings, checkout):
            # By its address, since another repository's `origin` may be anyone's.
            name = _remote_address(name, checkout) if kind == "remote" else name
            name = host_of(name) if kind == "host" else name
            if _PLAIN_NAME.fullmatch(name) and mask_secrets(name) == name:
                found[_SETTINGS[kind], name] = None
    return tuple(found)


def storable_form(
    reading: Reading, checkout: Checkout | None, servers: Iterable[str] = ()
) -> tuple[str, str]:
    """Return a reading's kind and source: enough to judge trust later, and no other arguments.

    `servers` are the names that the session's MCP servers are known to have.
    """
    if reading.kind == "joined":
        reading = Reading("server", _server_in(reading.name, servers))
    name = reading.name if reading.kind != "subagent" else ""
    if reading.kind == "host":
        name = host_of(name)
    elif reading.kind == "remote" and re.search("[/:]", name := _resolve_remote(reading, checkout)):
        address = _address(name, checkout)
        name = slashed(address) if is_absolute(address) else f"https://{address}"
    return reading.kind, mask_secrets(name) if _PLAIN_NAME.fullmatch(name) else ""


def _server_in(joined: str, servers: Iterable[str]) -> str:
    """Return the server of `SERVER_TOOL`. If none is known, the longest that it could be."""
    plain = re.sub(r"\W", "_", joined)
    fitting = (each for each in servers if plain.startswith(re.sub(r"\W", "_", f"{each}_")))
    return max(fitting, key=len, default=joined.rpartition("_")[0])


def _resolve_remote(reading: Reading, checkout: Checkout | None) -> str:
    """Return the remote's name, or its URL if used in another repository; "" if unknown.

    Another repository's `origin` is not this one's.
    """
    if not reading.folder or re.search("[/:]", reading.name):
        return reading.name
    if checkout is None or not os.path.isdir(folder := checkout.worktree / reading.folder):
        return ""
    there = find_checkout(folder)
    return reading.name if there.root == checkout.root else there.remotes.get(reading.name, "")


def untrusted_source(reading: Reading, settings: Settings, checkout: Checkout | None) -> str:
    """Describe the source of a reading if it is untrusted; return "" if it is trusted."""
    if reading.kind == "subagent":
        return "a subagent's report"
    if reading.kind == "server":
        trusted = (name.replace("-", "_") for name in [SERVER_NAME, *settings.trusted_servers])
        if _matches(reading.name.replace("-", "_"), trusted):
            return ""
        return _describe_source("the MCP server", reading.name, "another MCP server")
    hosts = map(host_of, settings.trusted_hosts)
    if reading.kind == "host":
        host = host_of(reading.name)
        return "" if _matches(host, hosts) else _describe_source("the host", host, "the web")
    is_a_name = not re.search("[/:]", reading.name)
    address = _remote_address(reading.name, checkout)
    listed = settings.trusted_remotes
    remotes = [_address(each, checkout) if ":" in each else each for each in listed]
    by_name = is_a_name and _matches(reading.name, remotes)
    by_address = address and (_matches(address, remotes) or _matches(address.split("/")[0], hosts))
    name = address or reading.name
    return "" if by_name or by_address else _describe_source("the git remote", name, "a git remote")


def _address(url: str, checkout: Checkout | None) -> str:
    return normalise_remote(url, checkout.root if checkout else Path("/"))


def _remote_address(remote: str, checkout: Checkout | None) -> str:
    """Return the address of a remote that is given by its URL or its name; "" if unknown."""
    urls = checkout.remotes if checkout else {}
    url = remote if re.search("[/:]", remote) else urls.get(remote)
    return _address(url, checkout) if url else ""


def _matches(name: str, patterns: Iterable[str]) -> bool:
    """Return whether a name matches any glob. An unknown one, as in a variable, needs `*`."""
    name = name if _PLAIN_NAME.fullmatch(name) else ""
    return any(pattern and fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _describe_source(kind: str, name: str, unknown: str) -> str:
    return f"{kind} {mask_secrets(name)}" if _PLAIN_NAME.fullmatch(name) else unknown
