"""What a hook needs of the system before `site`: its input, its variables and the worker's pipe."""

import sys

assert sys.platform == "win32"

import _winapi
import msvcrt
import os
import time

from fleet_memory.platform.windows.pipe import connect as connect

exit_at_once = os._exit
_FILE, _PIPE = 1, 3


def environment() -> dict[str, str]:
    return dict(os.environ)


def read_input(deadline: float) -> bytes:
    """Nothing but a socket can be waited for, so a pipe is polled."""
    chunks: list[bytes] = []
    try:
        kind = _winapi.GetFileType(handle := msvcrt.get_osfhandle(0))
        if kind == _FILE:
            return sys.stdin.buffer.read()
        while kind == _PIPE and time.monotonic() < deadline:
            if _winapi.PeekNamedPipe(handle)[0]:
                chunks.append(os.read(0, 1 << 20))
            else:
                time.sleep(0.001)
    except OSError:  # which is also how a pipe ends
        pass
    return b"".join(chunks)
