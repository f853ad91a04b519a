"""Passing one text through several hooks, for an agent that caps what each may say.

The agent starts an event's hooks together. The first works the whole text out, so that the parts
agree, and leaves a file for each of the others, which prints and deletes it.
"""

import contextlib
import os
import sys
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from fleet_memory.platform import files

# On Windows each hook may have a PowerShell around it, which is slow to start and to end.
_TIMEOUT, _POLL, _SLOW_SHELL = (12.0, 0.02, 0.1) if sys.platform == "win32" else (5.0, 0.001, 0)
_ORDER_TIMEOUT = 1.0
_HEAD_START = 0.02 + _SLOW_SHELL
"""Seconds for the previous hook to exit: the agent joins the parts in order of process exit."""
_WORKERS_HEAD_START = 0.003 + _SLOW_SHELL
"""Shorter, since the worker has seen the previous hook exit, and only its shell is left."""
_ABANDONED = 60


def part_of(options: Mapping[str, str]) -> tuple[int, int]:
    """Return this hook's part number and the number of parts, from `--part N/M`; else (1, 1)."""
    part, _, parts = options.get("part", "").partition("/")
    return (int(part), int(parts)) if part.isdecimal() and parts.isdecimal() else (1, 1)


class Relay:
    def __init__(self, folder: Path, occasion: Sequence[object]) -> None:
        """Create a relay. `occasion` identifies the event, by values that all its hooks get."""
        self._folder = folder
        self._stem = f"{zlib.crc32(ascii(occasion).encode()):08x}"

    def leave(self, replies: Sequence[bytes], parts: int) -> None:
        """Write the replies for the second hook onwards, and an empty one for each spare hook."""
        self._folder.mkdir(files.PRIVATE_FOLDER, exist_ok=True)
        for entry in os.scandir(self._folder):
            with contextlib.suppress(OSError):
                if entry.stat().st_mtime < time.time() - _ABANDONED:
                    os.unlink(entry)
        failure = None
        for part, reply in enumerate([*replies, *[b""] * parts][: parts - 1], 2):
            staged = self._file(part).with_suffix(f".{os.getpid()}.tmp")
            staged.touch(0o600)
            try:
                staged.write_bytes(reply)
            except OSError as error:  # an empty file at least spares its hook the wait
                os.truncate(staged, 0)
                failure = error
            files.replace(staged, self._file(part))
        if failure:
            raise failure

    def pass_on(self, part: int, write: Callable[[bytes], None], in_worker: bool) -> None:
        """Write this part's reply, once it is there and the previous hook has written its own."""
        file, oldest = self._file(part), time.time() - _TIMEOUT

        def is_there() -> bool:
            return file.exists() and file.stat().st_mtime > oldest

        if not _wait_for(is_there, _TIMEOUT):
            write(b"")
            return
        if reply := file.read_bytes():
            _wait_for(lambda: not self._file(part - 1).exists(), _ORDER_TIMEOUT)
            time.sleep(_WORKERS_HEAD_START if in_worker else _HEAD_START)
        try:
            write(reply)
        finally:
            files.unlink(file)

    def _file(self, part: int) -> Path:
        return self._folder / f"{self._stem}-{part}"


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(_POLL)
    return condition()
