"""What each hook event does. A handler gives the text for the model, if any."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory.core.checkout import find_checkout
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.text import storable, utf16_length
from fleet_memory.recall.session_index import session_index
from fleet_memory.store.caller import Caller
from fleet_memory.store.sessions import Session
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings

_REPLY_FRAME_BYTES = 200


class HookCall(NamedTuple):
    store: Store
    agent: str
    dialect: Dialect
    payload: Mapping[str, Any]
    env: Mapping[str, str]

    def field(self, *names: str) -> str:
        """The first of these payload fields that holds text, or a list that starts with some."""
        for value in map(self.payload.get, names):
            value = value[0] if isinstance(value, list) and value else value
            if isinstance(value, str) and value:
                return value
        return ""

    @property
    def session(self) -> str:
        return storable(self.field(*self.dialect.session_fields))

    @property
    def folder(self) -> str:
        given = [self.field(*self.dialect.folder_fields)]
        given += [self.env.get(name, "") for name in self.dialect.folder_variables]
        found = next(filter(os.path.isabs, given), "")
        return found or (os.getcwd() if self.dialect.starts_in_project else "")

    @property
    def caller(self) -> Caller:
        checkout = find_checkout(Path(self.folder)) if self.folder else None
        return Caller(checkout, self.agent, self.session, self.session)


def session_start(call: HookCall) -> str:
    if call.session:
        pid = call.env.get(call.dialect.pid_variable, "")
        session = Session(
            call.session,
            call.agent,
            int(pid) if pid.isdecimal() else None,
            storable(call.folder),
            storable(call.field("transcript_path")),
        )
        with contextlib.suppress(sqlite3.Error):  # the index matters more than the record
            call.store.sessions.start(session)
            if checkout := call.caller.checkout:
                call.store.projects.observe(checkout)
    return _index(call)


def _index(call: HookCall) -> str:
    dialect = call.dialect
    budget = min(saved_settings(call.store.db)["index_characters"], dialect.context_cap)
    if not dialect.context_cap_bytes:
        return session_index(call.store, call.caller, budget)
    # Each line counts by whichever of the two caps it strains more.
    characters_per_byte = budget / (dialect.context_cap_bytes - _REPLY_FRAME_BYTES)

    def size(text: str) -> float:
        encoded = json.dumps(text, ensure_ascii=False).encode()
        return max(utf16_length(text), len(encoded) * characters_per_byte)

    return session_index(call.store, call.caller, budget, size)


HANDLERS: dict[str, Callable[[HookCall], str]] = {"SessionStart": session_start}
