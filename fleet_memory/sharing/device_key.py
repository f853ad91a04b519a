"""This device's key to a hub. It is kept in a private file, and reaches git by environment."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from fleet_memory.core import files
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.home import Home
from fleet_memory.core.ids import digest


def keep_key(home: Home, url: str, key: str) -> None:
    if not (key.isascii() and key.replace("_", "").replace("-", "").isalnum()):
        raise InvalidInput(
            "That is no device key. `fleet-memory devices add` on the hub prints one."
        )
    files.write_atomically(_file(home, url), key.encode())


def drop_key(home: Home, url: str) -> None:
    _file(home, url).unlink(missing_ok=True)


def key_for(home: Home, url: str) -> str:
    return (files.read_if_present(_file(home, url)) or b"").decode()


def git_environment(home: Home, url: str, env: Mapping[str, str]) -> dict[str, str]:
    key = key_for(home, url)
    if not key:
        return dict(env)
    settings = {
        "http.extraHeader": f"Authorization: Bearer {key}",
        "http.followRedirects": "false",  # the header would go along
    }
    given = env.get("GIT_CONFIG_COUNT", "")
    first = int(given) if given.isdecimal() else 0
    added = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (name, value) in enumerate(settings.items(), first):
        added |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    return {**env, **added}


def _file(home: Home, url: str) -> Path:
    return home.root / "keys" / digest(url)[:16]
