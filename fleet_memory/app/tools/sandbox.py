"""What a tool answers when the agent's sandbox keeps our home from being written."""

import contextlib
import sqlite3
from collections.abc import Iterator

from fleet_memory.core.errors import StoreUnavailable, is_read_only
from fleet_memory.platform import terminal
from fleet_memory.platform.home import Home


@contextlib.contextmanager
def naming_what_to_allow(agent: str, home: Home) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        path = str(getattr(error, "filename", None) or home.root)
        if not (is_read_only(error) and path.startswith(str(home.root))):
            raise
        from fleet_memory.adapters.manager import load_agent  # slow, and seldom needed

        adapter = load_agent(agent)
        flag = adapter.sandbox_flag if adapter else ""
        how = f": start it with `{flag} {terminal.quote(str(home.root))}`" if flag else ""
        raise StoreUnavailable(
            f"Nothing was changed: {home.root} cannot be written. Reading still works. Do not "
            f"retry. Tell the user to let the agent's sandbox write to that folder{how}."
        ) from error
