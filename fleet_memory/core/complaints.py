"""What another program said went wrong, as one line for a person."""

import contextlib
import json

from fleet_memory.core.text import shorten

_KEYS = ("error", "message", "detail", "result", "reason")
_CHARACTERS = 300


def complaint_in(output: str) -> str:
    """Return the message in a program's output, without any JSON that is wrapped around it."""
    before, brace, rest = output.partition("{")
    with contextlib.suppress(ValueError, RecursionError):
        wrapped, _ = json.JSONDecoder().raw_decode(brace + rest)
        inner = (wrapped.get(key) for key in _KEYS)
        said = next((each for each in inner if each and isinstance(each, str | dict)), "")
        said = complaint_in(said if isinstance(said, str) else json.dumps(said))
        output = f"{before.strip().removesuffix('[')} {said or 'it gave no reason'}"
    return shorten(" ".join(output.split()), _CHARACTERS)
