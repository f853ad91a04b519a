from __future__ import annotations

import sqlite3
from collections.abc import Mapping

from fleet_memory.core.dialect import Dialect
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.home import Home
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_dialects


def saved_dialect(options: Mapping[str, str], env: Mapping[str, str]) -> Dialect:
    """Return the dialect of the agent that started this server, whatever state the store is in."""
    try:
        with Store(Home.locate(options.get("home"), env), create=False) as store:
            return saved_dialects(store.db).get(options.get("agent", ""), Dialect())
    except (FleetMemoryError, OSError, sqlite3.Error):
        return Dialect()  # the first call reports it
