from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator

from fleet_memory.transfer.plan import Progress, Stopped


@contextlib.contextmanager
def stoppable(report: Progress) -> Iterator[Progress]:
    """Yield a progress callback that raises `Stopped` after a Ctrl-C, so the batch can finish.

    A second Ctrl-C interrupts at once, which is safe too.
    """
    asked = threading.Event()

    def progress(done: int, total: int) -> None:
        report(done, total)
        if asked.is_set():
            raise Stopped

    def interrupted(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    earlier = signal.signal(signal.SIGINT, interrupted)
    try:
        yield progress
    finally:
        signal.signal(signal.SIGINT, earlier)
