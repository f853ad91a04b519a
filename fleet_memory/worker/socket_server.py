"""Answering clients on one of the worker's private sockets."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from fleet_memory.platform.home import Home
from fleet_memory.platform.sockets import listen


@contextlib.contextmanager
def serving(
    home: Home, answer: Callable[[socket.socket], None], threads: int, name: str = ""
) -> Iterator[None]:
    """Call `answer` in a thread for each client, until the block ends."""

    def accept(listener: socket.socket) -> None:
        # The pool grows only when clients overlap, so most are answered by one warm thread.
        with ThreadPoolExecutor(threads) as pool, contextlib.suppress(OSError):
            while True:
                pool.submit(answer, listener.accept()[0])

    with listen(home, name) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield
