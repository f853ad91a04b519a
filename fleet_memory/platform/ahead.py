"""Working out a function's results in a second process, a little before they are needed.

`multiprocessing` would either fork our threads and open databases, or run the main module of a
program that uses the library a second time.
"""

import contextlib
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from fleet_memory.platform.processes import python_running
from fleet_memory.platform.programs import APART

T = TypeVar("T")
_MOST_WAITING = 16
_OBJECTS_A_COLLECTION = 100_000
"""Results have many short-lived objects, among which Python would keep looking for garbage."""


class Ahead(Generic[T]):
    """The process starts at the first request, and ends with the last one or with this object."""

    def __init__(self, work: Callable[[Any], T], items: Sequence[object]) -> None:
        self._work, self._items, self._next = work, items, 0
        self._process: subprocess.Popen[bytes] | None = None
        self._end: Callable[[], object] = lambda: None

    def result(self, index: int) -> T | None:
        """Return an item's result, once and in order. With None, the caller does the work."""
        result: T | None = None
        try:
            while self._next <= index:
                process = self._process or self._start()
                assert process.stdout
                result, self._next = pickle.load(process.stdout), self._next + 1
        except Exception:  # it has died, or something cannot be passed between processes
            result, self._next = None, len(self._items)
        if self._next == len(self._items):
            self._end()
        return result

    def _start(self) -> subprocess.Popen[bytes]:
        task = pickle.dumps((self._work, self._items))
        self._process = process = subprocess.Popen(
            python_running(f"from {__name__} import serve; serve()"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            **APART,  # Ctrl-C is for the caller
        )
        self._end = weakref.finalize(self, _end, process, gc.get_threshold()[0])
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        assert process.stdin
        with process.stdin as pipe:
            pipe.write(task)
        return process


def _end(process: subprocess.Popen[bytes], usual_threshold: int) -> None:
    if usual_threshold != _OBJECTS_A_COLLECTION:  # else another one was under way
        gc.set_threshold(usual_threshold)
    with process:
        process.kill()


def has_a_second_core() -> bool:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (usable or 1) > 1


def serve() -> None:
    """Be the second process. If the first one is killed, the next write ends this one."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a plugin may print
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    work, items = pickle.load(sys.stdin.buffer)
    results: queue.Queue[bytes] = queue.Queue(_MOST_WAITING)

    def work_through() -> None:
        for item in items:
            result = pickle.dumps(None)
            with contextlib.suppress(BaseException):  # the caller will meet it too
                result = pickle.dumps(work(item))
            results.put(result)

    threading.Thread(target=work_through, daemon=True).start()
    for _ in items:
        pipe.write(results.get())
        pipe.flush()
