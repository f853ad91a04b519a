"""The worker's private socket."""

import _socket  # `socket` takes a hook several milliseconds to import
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from fleet_memory.platform.files import PRIVATE_FILE
from fleet_memory.platform.home import Home

_LONGEST_ADDRESS = 100


@contextlib.contextmanager
def socket_address(home: Home, name: str = "") -> Iterator[str]:
    """Yield the worker's socket path, via a link in a private folder if it would be too long."""
    path = home.root / name if name else home.socket
    if len(os.fsencode(path)) <= _LONGEST_ADDRESS:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # $TMPDIR may be just as deep
        os.symlink(home.root, f"{folder}/home")
        yield f"{folder}/home/{path.name}"


def connect(home: Home, timeout: float) -> _socket.socket:
    """Connect to the worker, or raise OSError."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        connection.settimeout(timeout)
        with socket_address(home) as address:
            connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


@contextlib.contextmanager
def listen(home: Home, name: str = "") -> Iterator[Any]:
    import socket

    path = home.root / name if name else home.socket
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(home, name) as address:
            listener.bind(address)
        path.chmod(PRIVATE_FILE)
        listener.listen(64)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
