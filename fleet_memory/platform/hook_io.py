"""A hook's input, and its line to the worker. This imports only what Python starts with."""

import _socket
import os
import select
import time

SOCKET_NAME = "hooks.sock"
READY, ANSWERED = b"?", b"!"
_GREETING = 0.03
"""Seconds to wait for the worker to be ready. Until it is, it has been told nothing."""
_ANSWER = 8.0


def read_input_within(seconds: float) -> bytes:
    """Return what arrives on stdin in time, whether or not it is ever closed."""
    chunks, deadline = [], time.monotonic() + seconds
    while select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
        chunks.append(os.read(0, 1 << 20))
        if not chunks[-1] or time.monotonic() > deadline:
            break
    return b"".join(chunks)


def ask_worker(home: str, request: bytes) -> bytes | None:
    """Return the worker's answer, or None if there is no worker, or it declines or fails."""
    connection, received = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM), b""
    try:
        connection.settimeout(_GREETING)
        connection.connect(f"{home}/{SOCKET_NAME}")
        if connection.recv(1) != READY:
            return None
        connection.settimeout(_ANSWER)
        connection.sendall(request)
        connection.shutdown(_socket.SHUT_WR)
        while more := connection.recv(1 << 16):
            received += more
    except OSError:
        return None
    finally:
        connection.close()
    return received[:-1] if received.endswith(ANSWERED) else None
