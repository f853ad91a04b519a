"""A cache of slow whole-store queries, such as lint, which pages show but must not wait for."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from fleet_memory.core.errors import describe
from fleet_memory.runtime import Runtime

T = TypeVar("T")
_LONGEST_WAIT = 1.0
_REST = 3
"""Between runs, a slow query pauses this many times as long as it took, however much changes."""


class CachedQuery(NamedTuple, Generic[T]):
    work: Callable[[Runtime], T]
    seconds: float
    """How long a result stays valid while the store is unchanged, as it reads other files too."""
    quick: float = 0.25
    """A page waits for the query only if its last run took less than this many seconds."""


class CachedResult(NamedTuple, Generic[T]):
    value: T | None
    problem: str
    is_checking: bool


@dataclass
class _Slot:
    value: Any = None
    problem: str = ""
    stamp: str | None = None
    finished: float = 0.0
    took: float = 0.0
    thread: threading.Thread | None = None
    is_awaited: bool = False
    is_slow: bool = False
    """Whether a page has waited in vain for the run that is under way."""


class QueryCache:
    def __init__(self, open_runtime: Callable[[], Runtime]) -> None:
        self._open_runtime = open_runtime
        self._slots: dict[CachedQuery[Any], _Slot] = {}
        self._lock = threading.Lock()
        self.generation = 0
        """A counter that grows when a result arrives that a page was rendered without."""

    def latest(self, cached: CachedQuery[T], stamp: str, waits: bool = True) -> CachedResult[T]:
        slot = self.refresh_if_stale(cached, stamp, waits)
        with self._lock:
            is_checking = slot.stamp != stamp
            slot.is_awaited |= is_checking or slot.thread is not None
            self.generation += is_checking and slot.thread is None  # so that it is asked again
            return CachedResult(slot.value, slot.problem, is_checking)

    def refresh_if_stale(
        self, cached: CachedQuery[Any], stamp: str = "", waits: bool = True
    ) -> _Slot:
        with self._lock:
            slot = self._slots.setdefault(cached, _Slot())
            is_old = slot.stamp != stamp or time.monotonic() - slot.finished > cached.seconds
            if is_old and slot.thread is None:
                arguments = (cached, slot, stamp)
                slot.thread = threading.Thread(target=self._run, args=arguments, daemon=True)
                slot.thread.start()
            thread, is_quick = slot.thread, slot.took < cached.quick and not slot.is_slow
        if thread and is_quick and waits:
            thread.join(_LONGEST_WAIT)
            with self._lock:
                slot.is_slow = slot.thread is thread
        return slot

    def expire(self) -> None:
        """Mark all results stale, since an action may have changed files that no stamp covers."""
        with self._lock:
            for slot in self._slots.values():
                slot.stamp = None

    def _run(self, cached: CachedQuery[Any], slot: _Slot, stamp: str) -> None:
        if slot.took >= cached.quick:
            time.sleep(max(slot.finished + slot.took * _REST - time.monotonic(), 0))
        started, value, problem = time.monotonic(), None, ""
        try:
            with self._open_runtime() as runtime:
                value = cached.work(runtime)
        except Exception as error:  # whatever it is, the page tells it
            problem = describe(error)
        with self._lock:
            slot.value, slot.problem, slot.stamp, slot.thread = value, problem, stamp, None
            slot.finished, slot.took = time.monotonic(), time.monotonic() - started
            self.generation += slot.is_awaited
            slot.is_awaited = slot.is_slow = False
