"""Answering clients on one of the worker's private sockets."""

import contextlib
import io
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from fleet_memory.platform.sockets import Connection, listen

Answerer = Callable[[Connection, io.BufferedReader], None]
_TIMEOUT = 10


class _Received(io.RawIOBase):
    def __init__(self, client: Connection) -> None:
        self._client = client

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._client.recv(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextlib.contextmanager
def serving(socket: Path, answer: Answerer, threads: int) -> Iterator[None]:
    """Call `answer` in a thread with each client and what it sends, until the block ends."""

    def serve(client: Connection) -> None:
        with contextlib.closing(client):
            client.settimeout(_TIMEOUT)
            answer(client, io.BufferedReader(_Received(client)))

    def accept_all(accept: Callable[[], Connection]) -> None:
        # The pool grows only when clients overlap, so most are answered by one warm thread.
        with ThreadPoolExecutor(threads) as pool, contextlib.suppress(OSError):
            while True:
                pool.submit(serve, accept())

    with listen(socket) as accept:
        threading.Thread(target=accept_all, args=(accept,), daemon=True).start()
        yield
