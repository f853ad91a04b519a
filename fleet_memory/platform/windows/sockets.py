"""The worker's named pipe, which only the user can open."""

import sys

assert sys.platform == "win32"

import _winapi
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fleet_memory.platform.windows import pipe

_REJECT_REMOTE_CLIENTS = 8
_BUFFER = 1 << 16


def connect(path: Path, timeout: float) -> pipe.Pipe:
    return pipe.connect(str(path), timeout)


@contextlib.contextmanager
def listen(path: Path) -> Iterator[Callable[[], pipe.Pipe]]:
    """Yield a function that waits for a client, and raises OSError once the block has ended."""
    name, secret = rf"\\.\pipe\fleet-memory-{os.urandom(16).hex()}", os.urandom(16).hex().encode()
    waiting, is_open = _instance(name, _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE), True

    def accept() -> pipe.Pipe:
        nonlocal waiting
        while is_open:
            with contextlib.suppress(OSError):  # the client has left already
                _winapi.ConnectNamedPipe(waiting, overlapped=True).GetOverlappedResult(True)
            client, waiting = pipe.Pipe(waiting), _instance(name)
            with contextlib.suppress(OSError):
                if is_open:
                    client.sendall(secret)
                    return client
            client.close()
        _winapi.CloseHandle(waiting)
        raise ConnectionAbortedError

    path.write_bytes(name.encode() + b" " + secret)
    try:
        yield accept
    finally:
        is_open = False
        with contextlib.suppress(OSError):
            connect(path, 0.1).close()  # which ends the wait
        with contextlib.suppress(OSError):
            path.unlink()


def _instance(name: str, flags: int = 0) -> int:
    import pywintypes
    import win32pipe

    from fleet_memory.platform.windows import acl

    attributes = pywintypes.SECURITY_ATTRIBUTES()
    attributes.SECURITY_DESCRIPTOR = acl.private_descriptor()
    attributes.bInheritHandle = False
    flags |= _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
    mode = _winapi.PIPE_TYPE_MESSAGE | _winapi.PIPE_READMODE_MESSAGE | _REJECT_REMOTE_CLIENTS
    most = _winapi.PIPE_UNLIMITED_INSTANCES
    with acl.as_os_errors(name):
        made = win32pipe.CreateNamedPipe(name, flags, mode, most, _BUFFER, _BUFFER, 0, attributes)
    return int(made.Detach())
