"""Following a file of JSON Lines that another program is writing, or has compressed since."""

import contextlib
import errno
import functools
import io
import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from fleet_memory.core.text import json_or_none
from fleet_memory.platform.files import open_to_read

_CHUNK = 16 * 1024 * 1024
_BUFFER = 64 * 1024
_LONGEST_LINE = 8 * _CHUNK
"""The most bytes kept of a line, not counting its Base64 attachments."""
_ATTACHMENT = rb"(?<![A-Za-z0-9+/=])([A-Za-z0-9+/=]{8})[A-Za-z0-9+/=]{1000,}+"


def records_from(path: Path, offset: int) -> Iterator[tuple[dict[str, Any] | None, int]]:
    """Yield each complete line's JSON object, or None if it has none, and its end offset.

    Start at `offset`. A half-written last line is left for the next call.
    """
    with _open_at(path, offset) as file:
        parts: list[bytes] = []
        size = 0
        while chunk := file.readline(_CHUNK):
            offset += len(chunk)
            is_whole = chunk.endswith(b"\n")
            if is_whole and not parts:
                yield _parse(chunk), offset
                continue
            chunk = re.sub(_ATTACHMENT, rb"\1", chunk)  # a line is this long for its pictures
            size += len(chunk)
            parts.append(chunk if size <= _LONGEST_LINE else b"")
            if is_whole:
                yield _parse(b"".join(parts)), offset
                parts, size = [], 0
        if last := _parse(b"".join(parts)):  # whole, but for its line end
            yield last, offset


@contextlib.contextmanager
def _open_at(path: Path, offset: int) -> Iterator[IO[bytes]]:
    with open(path, "rb", _BUFFER, opener=open_to_read) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            yield io.BytesIO()
        elif path.suffix == ".zst":
            import zstandard

            try:
                plain = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
                plain.seek(offset)
                yield io.BufferedReader(plain)
            except zstandard.ZstdError as error:
                raise OSError(errno.EIO, f"It cannot be unpacked ({error})", str(path)) from None
        else:
            file.seek(offset)
            yield file


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record = _loads(line)
    except ValueError:
        record = _lenient_loads(line)
    return record if isinstance(record, dict) else None


def _lenient_loads(line: bytes) -> Any:
    return json_or_none(line.decode("utf-8", "replace").removeprefix("\ufeff"))


_loads: Callable[[bytes], Any] = _lenient_loads


def use_fast_parser() -> None:
    """Parse twice as fast from now on. Loading that takes too long for a hook."""
    from pydantic_core import from_json

    global _loads
    _loads = functools.partial(from_json, cache_strings="keys")
