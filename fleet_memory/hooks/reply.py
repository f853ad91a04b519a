"""Answering a hook in its agent's dialect."""

import json
from typing import Any

from fleet_memory.app.hooks.call import Reply
from fleet_memory.app.hooks.events import FOR_THE_USER_ONLY
from fleet_memory.core.dialect import Dialect
from fleet_memory.core.dialect_parts import KeyPath
from fleet_memory.platform.hook_io import REPLIES_IN_ASCII
from fleet_memory.recall.frame import without_markup


def encode_replies(dialect: Dialect, event: str, reply: Reply) -> list[bytes]:
    """Return the reply of this hook, and those of the hooks that share the event with it."""
    replies = [reply, *map(Reply, reply.more)] if any(reply) else []
    return [_encoded(dialect, event, each) for each in replies]


def _encoded(dialect: Dialect, name: str, said: Reply) -> bytes:
    event, replies = dialect.event(name), dialect.replies
    context = without_markup(said.context) if replies.escapes_markup else said.context
    reply: dict[str, Any] = {}
    fields: list[tuple[KeyPath, str | bool]] = [
        (dialect.event_path, event.name),
        (dialect.context_path, context),
    ]
    if said.refusal and (refusal := replies.refusal):
        fields[1:] = [(refusal.mark_path, refusal.mark), (refusal.reason_path, said.refusal)]
    elif said.answer and (answer := replies.answer):
        fields = [(answer.mark_path, answer.mark), (answer.reason_path, said.answer)]
    elif event.ours in FOR_THE_USER_ONLY and not said.context:
        fields = []
    for path, value in (*fields, (replies.notice_path, said.notice)):
        if path and (value or path is dialect.context_path):
            table = reply
            for key in path[:-1]:
                table = table.setdefault(key, {})
            table[path[-1]] = value
    before = f"{replies.only_notice(said.notice)}\n" if said.notice and replies.notice_line else ""
    return f"{before}{json.dumps(reply, ensure_ascii=REPLIES_IN_ASCII)}\n".encode()
