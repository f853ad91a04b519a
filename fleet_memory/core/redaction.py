"""Sanitising unvetted text for storage. Secrets are masked, where a memory would be refused."""

import contextlib
import json
import re
from typing import Any

from fleet_memory.core.hidden_text import without_hidden_text
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten, storable, with_plain_line_ends

# The scan finds where a key starts. All of it must go, even if its end was cut off.
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)"
    r"(?:(?:\\[rn]|[\s\"',>+#*]){1,40}+(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/]*+=+|[\w-]+: .*))+"
)
_PRIVATE_TAG = re.compile(r"(?!(?<=`)</?private>`)<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)


def redact(text: str) -> str:
    text = without_hidden_text(with_plain_line_ends(storable(text).replace("\0", "")))
    return mask_secrets(without_private_keys(text))


def without_private_keys(text: str) -> str:
    return _PRIVATE_KEY.sub("[private key]", text)


def without_private_parts(text: str) -> str:
    """Return the text without its `<private>` sections. An unclosed tag hides all the rest."""
    return "".join(_split_at_private_tags(text)[::2])


def private_parts(text: str) -> list[str]:
    return _split_at_private_tags(text)[1::2]


def _split_at_private_tags(text: str) -> list[str]:
    """Return the open and the private parts of a text in turn, an open one first."""
    parts, depth = [list[str]()], 0
    pieces = _PRIVATE_TAG.split(text)
    for piece, slash in zip(pieces[::2], [*pieces[1::2], None], strict=True):
        parts[-1].append(piece + " " * bool(depth))
        was_open = not depth
        depth = depth if slash is None else max(depth + (-1 if slash else 1), 0)
        parts += [[]] * (was_open != (not depth))
    return list(map("".join, parts))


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
