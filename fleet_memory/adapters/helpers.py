"""Helpers for the plugins that come with fleet-memory. They are no part of the public API."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleet_memory.adapters.notes.folder import read_committed_texts
from fleet_memory.configedit.draft import has_users_text
from fleet_memory.configedit.toml_text import render as toml_value
from fleet_memory.configedit.values import runs_us
from fleet_memory.core.frontmatter import split as split_front_matter
from fleet_memory.core.limits import is_short_word
from fleet_memory.core.names import name_key, no_device
from fleet_memory.core.note_text import first_line
from fleet_memory.core.note_text import parts_of as split_at_headings
from fleet_memory.core.paths import of_file_url, program_name
from fleet_memory.core.text import json_or_none
from fleet_memory.platform.processes import is_running
from fleet_memory.platform.terminal import with_input

__all__ = [
    "first_line",
    "has_users_text",
    "is_running",
    "is_short_word",
    "json_or_none",
    "name_key",
    "no_device",
    "of_file_url",
    "program_name",
    "read_committed_texts",
    "runs_us",
    "split_at_headings",
    "split_front_matter",
    "subfolders",
    "text_at",
    "toml_value",
    "with_input",
]


def text_at(record: Mapping[str, Any], key: str) -> str:
    return str(record.get(key) or "")


def subfolders(folder: Path) -> list[Path]:
    """Return the folders in a folder, without links; none if it cannot be read."""
    try:
        return [Path(entry) for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
