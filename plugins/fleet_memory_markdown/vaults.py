"""The vaults that Obsidian and basic-memory have on record."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from fleet_memory.plugin import Machine, read_config


def find_vaults(machine: Machine) -> Iterator[Path]:
    home = machine.home
    configs = (
        machine.folder("XDG_CONFIG_HOME") or home / ".config",
        home / ".var/app/md.obsidian.Obsidian/config",
        home / "Library/Application Support",
    )
    tables = [read_config(folder / "obsidian/obsidian.json", "vaults") for folder in configs]
    tables.append(read_config(home / ".basic-memory/config.json", "projects"))
    for table in tables:
        for entry in table.values() if isinstance(table, dict) else ():
            path = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(path, str) and path.startswith(("/", "~/")) and "\0" not in path:
                yield home / path.removeprefix("~/")
    yield machine.folder("BASIC_MEMORY_HOME") or home / "basic-memory"
