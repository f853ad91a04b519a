"""Reading a hook's payload, and printing its reply."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping
from typing import Any

from fleet_memory.platform.files import read_input_within
from fleet_memory.platform.home import Home
from fleet_memory.platform.relay import Relay, part_of

_INPUT_TIMEOUT = 1.0
_OCCASION = ("session_id", "agent_id", "source")


def run_hook(args: list[str], options: Mapping[str, str]) -> None:
    if len(args) != 2:
        print("usage: fleet-memory hook AGENT EVENT", file=sys.stderr, flush=True)
        return
    agent, event = args
    payload = _read_payload()
    home = Home.locate(options.get("home"), os.environ)
    if not home.is_in_use:
        return
    part, parts = part_of(options)
    relay = Relay(home.relay, [*args, options.get("standalone"), *map(payload.get, _OCCASION)])
    if part > 1:
        _print(relay.take(part))
        return
    replies: list[bytes] = []
    try:
        from fleet_memory.hooks.reply import answer  # the later parts do without all this

        replies = answer(home, agent, event, payload, options)
        _print(b"".join(replies[:1]))
    except Exception as error:
        from fleet_memory.core.errors import describe, is_damage

        if event == "SessionStart" and is_damage(error):
            message = f"fleet-memory has no memory for this session. {describe(error)}"
            _print(json.dumps({"systemMessage": message}).encode())
        raise
    finally:
        if parts > 1:
            relay.leave(replies[1:], parts)


def _print(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()


def _read_payload() -> dict[str, Any]:
    """Return the JSON object that arrives on stdin in time, or {}; an agent may never close it."""
    try:
        payload = json.loads(read_input_within(_INPUT_TIMEOUT))
    except (OSError, ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}
