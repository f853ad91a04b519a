"""Background jobs in threads of their own, since a model or a large transcript may take minutes."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence

from fleet_memory.core.failures import FAILURES
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER
from fleet_memory.store.reconcile import reconcile
from fleet_memory.worker.jobs import Job, is_due, report_failure, run_job

_LOOK_EVERY = 1.0
_REST_PER_SECOND = 50
"""Seconds of rest per second spent polling for work, since a poll checks every transcript."""


class Lane:
    def __init__(self, runtime: Runtime, jobs: Sequence[Job]) -> None:
        self._runtime = runtime
        self._jobs = jobs
        self._thread: threading.Thread | None = None
        self._next_look = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def start_if_due(self, hurry: bool = False) -> None:
        if self.is_busy or not (hurry or time.monotonic() > self._next_look):
            return
        working = time.thread_time()
        due = [job for job in self._jobs if is_due(self._runtime, job)]
        rest = max((time.thread_time() - working) * _REST_PER_SECOND, _LOOK_EVERY)
        self._next_look = time.monotonic() + (_LOOK_EVERY if due else rest)
        if due:
            self._thread = threading.Thread(target=self._run, args=(due,), daemon=True)
            self._thread.start()

    def _run(self, jobs: Sequence[Job]) -> None:
        outer = self._runtime
        try:
            with Runtime(
                outer.home, outer.env, OWNER, None, outer.plugins, create=False
            ) as runtime:
                reconcile(runtime.store)
                for job in jobs:
                    run_job(runtime, job)
        except FAILURES as error:
            report_failure(outer.home, error)
