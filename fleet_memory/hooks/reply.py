"""Finding a hook's handler, and answering in the agent's dialect."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from fleet_memory.app.hooks.call import Reply
from fleet_memory.app.hooks.dispatch import handle_event
from fleet_memory.app.hooks.events import FOR_THE_USER_ONLY, HANDLERS
from fleet_memory.core.dialect import Dialect
from fleet_memory.platform.home import Home


def answer(
    home: Home,
    env: Mapping[str, str],
    agent: str,
    event: str,
    payload: Mapping[str, Any],
    options: Mapping[str, str],
    in_worker: bool,
) -> list[bytes]:
    """Return the reply of this hook, and those of the hooks that share the event with it."""
    wanted = event.replace("-", "").replace("_", "").lower()
    name = next((known for known in HANDLERS if known.lower() == wanted), None)
    if name is None:
        return []
    reply_dialect, reply = handle_event(home, env, agent, name, payload, options, in_worker)
    replies = [reply, *map(Reply, reply.more)] if any(reply) else []
    return [_encoded(reply_dialect, name, each) for each in replies]


def _encoded(dialect: Dialect, event: str, said: Reply) -> bytes:
    reply: dict[str, Any] = {}
    fields = [(dialect.event_path, event), (dialect.context_path, said.context)]
    if said.refusal:
        *mark, value = dialect.refusal_mark or ("",)
        fields[1:] = [(tuple(mark), value), (dialect.refusal_path, said.refusal)]
    elif event in FOR_THE_USER_ONLY and not said.context:
        fields = []
    for path, value in (*fields, (dialect.notice_path, said.notice)):
        if path and (value or path is dialect.context_path):
            table = reply
            for key in path[:-1]:
                table = table.setdefault(key, {})
            table[path[-1]] = value
    return json.dumps(reply, ensure_ascii=False).encode() + b"\n"
