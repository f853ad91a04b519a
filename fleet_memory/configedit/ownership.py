"""Telling our own entries in a config from the user's."""

from __future__ import annotations

import json
from typing import Any

from fleet_memory.platform.home import LAUNCHER_NAME

PROGRAM_NAME = "fleet-memory"


def runs_us(value: Any) -> bool:
    """Return whether a config value holds one of our commands, from any machine or home."""
    text = json.dumps(value, default=str)
    return f"/{LAUNCHER_NAME}" in text and PROGRAM_NAME in text
