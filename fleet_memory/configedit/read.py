from __future__ import annotations

from pathlib import Path
from typing import Any

from fleet_memory.configedit.draft import ConfigDraft
from fleet_memory.configedit.note_block import without_block
from fleet_memory.configedit.values import ABSENT
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.platform import files

_LARGEST_CONFIG = 256 * 1024 * 1024


def read_config(path: Path, *keys: str, has_comments: bool = False) -> Any:
    """The value at these keys of a JSON or TOML file; None if it is absent or unreadable."""
    try:
        value = ConfigDraft(
            files.read_limited(path, _LARGEST_CONFIG), ".jsonc" if has_comments else path.suffix
        ).get(keys)
    except (OSError, FleetMemoryError):
        return None
    return None if value is ABSENT else value


def has_users_text(path: Path) -> bool:
    """Whether an instruction file says anything beside our note."""
    try:
        return bool(
            without_block(files.read_limited(path, _LARGEST_CONFIG).decode("latin-1")).strip()
        )
    except (OSError, FleetMemoryError):
        return False
