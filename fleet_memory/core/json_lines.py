"""Following a file of JSON Lines that another program is writing."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_LONGEST_LINE = 16 * 1024 * 1024


def records_from(path: Path, offset: int) -> Iterator[tuple[dict[str, Any] | None, int]]:
    """Each whole line's object, or None if it has none, with the offset after that line.

    A half-written last line is left for the next time.
    """
    with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return
        file.seek(offset)
        is_overlong = False
        while line := file.readline(_LONGEST_LINE):
            offset += len(line)
            if line.endswith(b"\n"):
                yield None if is_overlong else _parsed(line), offset
            is_overlong = not line.endswith(b"\n")


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
