"""Keys for other devices, each in a private file, and passed to git through the environment."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest
from fleet_memory.platform import files
from fleet_memory.platform.home import Home


def keep_key(home: Home, url: str, key: str) -> None:
    if not (key.isascii() and key.replace("_", "").replace("-", "").isalnum()):
        raise InvalidInput(
            "That is no device key. `fleet-memory devices add` on the hub prints one."
        )
    if not url.startswith(("http://", "https://")):
        raise InvalidInput("A key is for the http or https address of another device.")
    files.write_atomically(_file(home, url), f"{key} {url}".encode())


def drop_key(home: Home, url: str) -> None:
    _file(home, url).unlink(missing_ok=True)


def device_keys(home: Home) -> dict[str, str]:
    """Return this device's keys, by the address of the device that each is for."""
    found = (file.read_text().partition(" ") for file in sorted(home.keys.glob("[!.]*")))
    return {url: key for key, _, url in found}


def git_environment(home: Home, url: str, env: Mapping[str, str]) -> dict[str, str]:
    key = device_keys(home).get(url)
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
    return home.keys / digest(url)[:16]
