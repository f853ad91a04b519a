"""A server's key: from the environment or the system's keychain, never from our files."""

from __future__ import annotations

import re
from collections.abc import Mapping

from fleet_memory.adapters.text_model import ModelFailed
from fleet_memory.core.errors import FleetMemoryError, InvalidInput

KEY_VARIABLE = "FLEET_MEMORY_MODEL_KEY"
_SERVICE = "fleet-memory"
_FITS_A_HEADER = re.compile(r"[!-~]+")


def key_for(host: str, env: Mapping[str, str]) -> str | None:
    """Return the API key for a host. A provider's own variable is used for that provider only."""
    own = env.get("OPENAI_API_KEY") if host == "api.openai.com" else None
    key = (env.get(KEY_VARIABLE) or own or _from_keychain(host) or "").strip()
    if key and not _FITS_A_HEADER.fullmatch(key):
        raise ModelFailed("The key has spaces or characters outside ASCII.")
    return key or None


def store_key(host: str, key: str) -> None:
    import keyring  # slow to import

    if not _FITS_A_HEADER.fullmatch(key):
        raise InvalidInput("The key is empty, or has spaces or characters outside ASCII.")
    try:
        keyring.set_password(_SERVICE, host, key)
    except keyring.errors.KeyringError:
        raise FleetMemoryError(f"No keychain is usable here. Set {KEY_VARIABLE} instead.") from None


def _from_keychain(host: str) -> str | None:
    import keyring

    try:
        return keyring.get_password(_SERVICE, host)
    except keyring.errors.KeyringError:
        return None
