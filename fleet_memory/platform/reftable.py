"""Reading HEAD from a repository that keeps its refs in reftables.

The format is in git's Documentation/technical/reftable.
"""

import io
import os
from collections.abc import Iterator
from pathlib import Path

_HEADER_BYTES = {1: 24, 2: 28}
_TRIES = 3
_SYMBOLIC = 3


def head_target(git_dir: Path) -> str:
    """Return the ref that HEAD points to, or "" if it is detached or cannot be read."""
    folder = git_dir / "reftable"
    for _ in range(_TRIES):
        try:
            for table in reversed((folder / "tables.list").read_text("utf-8").split()):
                if (target := _head_in(folder / table)) is not None:
                    return os.fsdecode(target)
            break
        except FileNotFoundError:
            continue  # git has just merged the tables, and listed the new one
        except (OSError, ValueError, LookupError):
            break
    return ""


def _head_in(table: Path) -> bytes | None:
    """Return HEAD's target, or None if this table says nothing of HEAD."""
    with open(table, "rb") as file:
        # Names are sorted, so only a few, such as AUTO_MERGE, come before it.
        for name, target in _refs(file):
            if name >= b"HEAD":
                return target if name == b"HEAD" else None
    return None


def _refs(file: io.BufferedReader) -> Iterator[tuple[bytes, bytes]]:
    """Yield each ref's name, and its target if it is symbolic."""
    start = file.read(8)
    if start[:4] != b"REFT":
        raise ValueError
    header = start + file.read(_HEADER_BYTES[start[4]] - len(start))
    id_bytes = 32 if header[24:] == b"s256" else 20
    alignment, block = int.from_bytes(header[5:8]), 0  # the first block includes the header
    while file.read(1) == b"r":
        length = int.from_bytes(file.read(3))
        rest = file.read(max(block + length - file.tell(), 0))
        restarts = int.from_bytes(rest[-2:])
        records, name = io.BytesIO(rest), b""
        while records.tell() < len(rest) - 2 - 3 * restarts:
            shared = _varint(records)
            added, kind = divmod(_varint(records), 8)
            name = name[:shared] + records.read(added)
            _varint(records)  # its update index
            value = records.read(_varint(records) if kind == _SYMBOLIC else kind * id_bytes)
            yield name, value if kind == _SYMBOLIC else b""
        block = file.seek(max(block + alignment, file.tell()))


def _varint(stream: io.BytesIO) -> int:
    value = -1
    for _ in range(9):
        byte = stream.read(1)[0]
        value = (value + 1) << 7 | byte & 0x7F
        if byte < 0x80:
            return value
    raise ValueError
