"""The stdio transport: one JSON message a line, until the input ends."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

from fleet_memory.mcp.protocol import INVALID_REQUEST, PARSE_ERROR, Server, error_reply
from fleet_memory.platform.processes import restart_with_input, was_replaced

REQUEST_BYTES = 2 * 1024 * 1024
_EDGE_BYTES = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w.:-]*")'


def serve(options: Mapping[str, str]) -> None:
    server = Server(options, _send)
    present = False
    with contextlib.suppress(KeyboardInterrupt):
        with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
            while line := sys.stdin.buffer.readline(REQUEST_BYTES + 1):
                if was_replaced() and not server.is_asking:
                    server.close()
                    restart_with_input(line, [*sys.argv[1:], *server.restart_arguments])
                if line.strip() and (reply := _reply_to(line, sys.stdin.buffer, server)):
                    _send(reply)
                    present = present or (b"tools" in line and _announce_presence(options))
        server.close()
    os._exit(0)  # an orderly shutdown would complain about a closed pipe


def _send(message: Any) -> None:
    """Send a message in one write, so that a question's timer thread cannot interleave with it."""
    sys.stdout.buffer.write(_encoded(message))
    sys.stdout.buffer.flush()


def _announce_presence(options: Mapping[str, str]) -> bool:
    """Register this session so that the worker stays alive, and return whether that worked.

    It is called after the tool list is sent, which must not wait.
    """
    from fleet_memory.core.errors import FleetMemoryError
    from fleet_memory.platform.home import Home
    from fleet_memory.platform.worker import announce_session

    with contextlib.suppress(OSError, FleetMemoryError):
        announce_session(Home.locate(options.get("home"), os.environ))
        return True
    return False


def _reply_to(line: bytes, rest: BinaryIO, server: Server) -> Any:
    if len(line) > REQUEST_BYTES and not line.endswith(b"\n"):
        message = "The request is over the limit of 2 MiB. Send less."
        return error_reply(_skip_oversized(line, rest), INVALID_REQUEST, message)
    try:
        parsed = json.loads(line)
    except (ValueError, RecursionError):
        return error_reply(None, PARSE_ERROR, "That line is not valid JSON.")
    if isinstance(parsed, list) and parsed:
        return [reply for reply in map(server.answer, parsed) if reply]
    return server.answer(parsed)


def _skip_oversized(start: bytes, rest: BinaryIO) -> Any:
    """Discard the line. Return its id if that is at either end, so the client can be answered."""
    tail = start[-_EDGE_BYTES:]
    while not tail.endswith(b"\n") and (more := rest.readline(REQUEST_BYTES)):
        tail = (tail + more)[-_EDGE_BYTES:]
    before_params = start[:_EDGE_BYTES].partition(b'"params"')[0]
    found = re.search(_ID, before_params) or re.search(_ID + rb"[^{}]{0,1000}}\s*$", tail)
    with contextlib.suppress(ValueError):
        return json.loads(found[1]) if found else None
    return None


def _encoded(reply: Any) -> bytes:
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"
