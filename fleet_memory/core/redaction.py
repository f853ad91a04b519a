"""Sanitising unvetted text for storage. Secrets are masked, where a memory would be refused."""

from __future__ import annotations

import re

from fleet_memory.core.hidden_text import without_hidden_text
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import storable, with_plain_line_ends

# The scan finds where a key starts. All of it must go, even if its end was cut off.
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)"
    r"(?:(?:\\[rn]|[\s\"',>+#*]){1,40}+(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/]*+=+|[\w-]+: .*))+"
)
_PRIVATE_TAG = re.compile(r"(?!(?<=`)</?private>`)<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)


def redact(text: str) -> str:
    text = without_hidden_text(with_plain_line_ends(storable(text).replace("\0", "")))
    return mask_secrets(_PRIVATE_KEY.sub("[private key]", text))


def without_private_parts(text: str) -> str:
    """Return the text without its `<private>` sections. An unclosed tag hides all the rest."""
    kept, depth, end = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if depth == 0:
            kept.append(text[end : tag.start()])
        depth, end = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    return "".join(kept) + ("" if depth else text[end:])
