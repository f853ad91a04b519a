"""Stopping the worker, and waiting for it."""

from __future__ import annotations

import time

from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.platform.worker import wake_worker, worker_is_running
from fleet_memory.recall.model_state import forget_failure
from fleet_memory.runtime import Runtime
from fleet_memory.worker.jobs import work_is_due

_POLL = 0.2


def wait_for_worker(runtime: Runtime) -> None:
    """Block until no job is due and every memory is embedded, starting the worker if need be."""
    forget_failure(runtime.store)
    starts = 0
    while work_is_due(runtime):
        if not worker_is_running(runtime.home):
            if starts == 3:
                raise FleetMemoryError(
                    "The worker keeps stopping. `fleet-memory worker run` shows why."
                )
            starts += 1
            wake_worker(runtime.home, runtime.env)
        time.sleep(_POLL)
