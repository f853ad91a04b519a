"""Answering the agents' hooks on a private socket, while the worker has time for it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fleet_memory.platform.home import Home
from fleet_memory.platform.hook_io import ANSWERED, READY, SOCKET_NAME
from fleet_memory.platform.installation import was_replaced
from fleet_memory.platform.sockets import listening

_THREADS = 32
_CLIENT_TIMEOUT = 5

HookAnswerer = Callable[[Home, bytes], bytes | None]


@contextlib.contextmanager
def serving_hooks(home: Home, answer: HookAnswerer, is_busy: Callable[[], bool]) -> Iterator[None]:
    """Serve until the block ends. A hook that gets no answer works it out for itself."""

    def serve(client: Any) -> None:
        client.settimeout(_CLIENT_TIMEOUT)
        # Whatever fails here fails again in the hook, which reports it.
        with client, client.makefile("rb") as request, contextlib.suppress(Exception):
            if not (is_busy() or was_replaced()):
                client.sendall(READY)
                if (reply := answer(home, request.read())) is not None:
                    client.sendall(reply + ANSWERED)

    def accept(listener: Any) -> None:
        with ThreadPoolExecutor(_THREADS) as pool, contextlib.suppress(OSError):
            while True:
                pool.submit(serve, listener.accept()[0])

    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # as on a file system without sockets
            listener = stack.enter_context(listening(home, SOCKET_NAME))
            threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield
