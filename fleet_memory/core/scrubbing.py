"""Making text that nobody vetted fit to be kept: it is masked, where a memory would be refused."""

from __future__ import annotations

import re

from fleet_memory.core.hidden_text import without_hidden_text
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import storable

# The scan finds where a key starts. All of it must go, even if its end was cut off.
_PRIVATE_KEY = re.compile(
    r"(?:BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)"
    r"(?:(?:\\[rn]|[\s\"',>+#*]){1,40}+(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/]*+=+|[\w-]+: .*))+"
)
_BLOCK = 4_000


def scrubbed(text: str) -> str:
    text = without_hidden_text(storable(text).replace("\0", "").replace("\r\n", "\n"))
    text = _PRIVATE_KEY.sub("[private key]", text)
    # In blocks, since each find scans what is left once more.
    masked, start = [], 0
    while start < len(text):
        cuts = (text.find(mark, start + _BLOCK, start + 4 * _BLOCK) for mark in ("\n\n", "\n"))
        end = next((cut for cut in cuts if cut > 0), 0) or text.find("\n", start + _BLOCK) + 1
        masked.append(mask_secrets(text[start : end or None]))
        start = end or len(text)
    return mask_secrets("".join(masked))  # one may lie across a cut
