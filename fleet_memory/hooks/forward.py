"""Having the worker answer a hook, which spares the hook its imports and opening the store."""

import marshal
import os
import sys

from fleet_memory.platform.hook_io import ask_worker, read_input_within

_INPUT_TIMEOUT = 1.0
_NOT_FORWARDED = ("stop", "end")
"""The last events of a turn may write for a while, and a session's end must not keep the worker."""


def run_hook(args: list[str], options: dict[str, str]) -> None:
    if len(args) != 2:
        print("usage: fleet-memory hook AGENT EVENT", file=sys.stderr, flush=True)
        return
    try:
        payload = read_input_within(_INPUT_TIMEOUT)
    except (OSError, ValueError):
        payload = b""
    if not args[1].lower().endswith(_NOT_FORWARDED):
        request = marshal.dumps((args, options, payload, dict(os.environ)))
        if (reply := ask_worker(_home(options), request)) is not None:
            _print(reply)
            return
    from fleet_memory.hooks.entry import answer_hook

    answer_hook(args, options, payload, os.environ, _print)


def _home(options: dict[str, str]) -> str:
    """Return the home as `Home.locate` would, without importing pathlib."""
    given = options.get("home") or os.environ.get("FLEET_MEMORY_HOME") or "~/.fleet-memory"
    return os.environ.get("HOME", "~") + given[1:] if given.startswith("~/") else given


def _print(reply: bytes) -> None:
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()
