"""Finding a hook's handler, and answering in the agent's dialect."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.app.hooks.events import FOR_THE_USER_ONLY, HANDLERS
from fleet_memory.core.dialect import PROBE_FIELD, Dialect
from fleet_memory.platform.home import Home
from fleet_memory.platform.worker import wake_worker
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import (
    has_unfinished_work,
    is_hooked_in,
    read_desired_state,
    saved_dialects,
)

_LOCK_TIMEOUT = 0.05


def answer(
    home: Home, agent: str, event: str, payload: Mapping[str, Any], options: Mapping[str, str]
) -> list[bytes]:
    """Return the reply of this hook, and those of the hooks that share the event with it."""
    wanted = event.replace("-", "").replace("_", "").lower()
    name = next((known for known in HANDLERS if known.lower() == wanted), None)
    if name is None:
        return []
    # Left open: closing would checkpoint the database on the agent's time.
    store = Store(home, create=False, timeout=_LOCK_TIMEOUT)
    dialects = saved_dialects(store.db)
    reply_dialect = dialects.get(agent, Dialect())
    if guest := _guest(agent, dialects, payload):
        if is_hooked_in(store.db, guest):
            return []  # its own hook fires too
        agent = guest
    if not read_desired_state(store.db).allows(agent):
        if name == "SessionStart" and has_unfinished_work(store.db):
            wake_worker(home, os.environ)
        return []
    call = HookCall(store, agent, dialects.get(agent, Dialect()), payload, os.environ, options)
    reply = Reply(payload[PROBE_FIELD]) if payload.get(PROBE_FIELD) else HANDLERS[name](call)
    replies = [reply, *map(Reply, reply.more)] if any(reply) else []
    return [_encoded(reply_dialect, name, each) for each in replies]


def _guest(agent: str, dialects: Mapping[str, Dialect], payload: Mapping[str, Any]) -> str | None:
    """Return the name of another agent that is running this agent's hook, if one is."""
    # Variables are inherited, so they prove nothing where the agent has set its own.
    env = {} if dialects.get(agent, Dialect()).pid_variable in os.environ else os.environ
    for name, dialect in dialects.items():
        signed = any(field in payload for field in dialect.signature_fields)
        if name != agent and (signed or any(v in env for v in dialect.signature_variables)):
            return name
    return None


def _encoded(dialect: Dialect, event: str, said: Reply) -> bytes:
    reply: dict[str, Any] = {}
    fields = [(dialect.event_path, event), (dialect.context_path, said.context)]
    if event in FOR_THE_USER_ONLY and not said.context:
        fields = []
    for path, value in (*fields, (dialect.notice_path, said.notice)):
        if path and (value or path is dialect.context_path):
            table = reply
            for key in path[:-1]:
                table = table.setdefault(key, {})
            table[path[-1]] = value
    return json.dumps(reply, ensure_ascii=False).encode() + b"\n"
