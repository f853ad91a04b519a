"""The last line of a file of ours, which shows whether anyone has changed it."""

from __future__ import annotations

from fleet_memory.configedit.edits import OwnFile
from fleet_memory.core.ids import digest
from fleet_memory.core.text import lines_of, with_plain_line_ends

_SEAL = "Written by fleet-memory, and removed by `fleet-memory off` unless changed. Check: "


def sealed(edit: OwnFile) -> bytes:
    text = f"{edit.text.rstrip()}\n"
    return f"{text}{edit.comment.format(_SEAL + digest(text)[:16])}\n".encode()


def is_unchanged(data: bytes) -> bool:
    """Return whether we wrote a file and nobody has edited it, on any machine."""
    *lines, last = lines_of(with_plain_line_ends(data.decode("utf-8-sig", "replace"))) or [""]
    return _SEAL + digest("".join(lines))[:16] in last
