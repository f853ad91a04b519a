"""What another program said went wrong, as one line for a person."""

import contextlib
import json
import re
from typing import Any

from fleet_memory.core.text import shorten

_KEYS = ("error", "errors", "message", "msg", "detail", "result", "reason")
_CHARACTERS = 300


def complaint_in(output: str) -> str:
    """Return a program's output, with the message in place of any JSON that wraps one."""
    if opening := re.search(r"(?:\[\s*)?\{", output):
        with contextlib.suppress(ValueError, RecursionError):
            wrapped, end = json.JSONDecoder().raw_decode(output, opening.start())
            if message := _message_in(wrapped):
                output = f"{output[: opening.start()]} {message} {output[end:]}"
    return shorten(" ".join(output.split()), _CHARACTERS)


def _message_in(value: Any) -> str:
    if isinstance(value, dict):
        value = [value.get(key) for key in _KEYS]
    if isinstance(value, list):
        return next(filter(None, map(_message_in, value)), "")
    return complaint_in(value) if isinstance(value, str) else ""
