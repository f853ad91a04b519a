"""The worker's Unix socket, which only the user can open."""

import sys

assert sys.platform != "win32"

import _socket  # `socket` takes a hook several milliseconds to import
import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

_LONGEST_ADDRESS = 100


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """Yield a socket's path, via a link in a private folder if it would be too long."""
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR may be just as deep
        os.symlink(path.parent, f"{folder}/home")
        yield f"{folder}/home/{path.name}"


def connect(path: Path, timeout: float) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        with _address(path) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


@contextlib.contextmanager
def listen(path: Path) -> Iterator[Callable[[], _socket.socket]]:
    """Yield a function that waits for a client, and raises OSError once the block has ended."""
    import socket

    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with _address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        listener.listen(64)
        try:
            yield lambda: listener.accept()[0]
        finally:
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
