"""Trusting the sources for which a change was held, so that they hold no more."""

from __future__ import annotations

import json
from collections.abc import Iterable

from fleet_memory.core.locks import holding
from fleet_memory.core.settings import read_settings, write_settings
from fleet_memory.runtime import Runtime


def trust_sources(runtime: Runtime, sources: Iterable[tuple[str, str]]) -> None:
    """Add each entry to the setting that stands before it."""
    with holding(runtime.home.lock("settings"), 10):
        settings = read_settings(runtime.home.config)
        lists: dict[str, list[str]] = {}
        for key, entry in sources:
            entries = lists.setdefault(key, settings.value(key))
            entries += [] if entry in entries else [entry]
        typed = {key: json.dumps(entries, ensure_ascii=False) for key, entries in lists.items()}
        write_settings(runtime.home.config, typed)
        runtime.reload_settings()
