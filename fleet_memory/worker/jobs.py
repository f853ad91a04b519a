"""The worker's jobs. Each is read off the stored state, so none can be lost or queued twice."""

from __future__ import annotations

import contextlib

from fleet_memory.background.jobs import JOBS, is_due
from fleet_memory.core.locks import LockBusy
from fleet_memory.recall.embedding_status import waiting_to_be_embedded
from fleet_memory.runtime import Runtime
from fleet_memory.switch.machine import Switch
from fleet_memory.upkeep.purge import finish_purges


def work_is_due(runtime: Runtime) -> bool:
    embedding = waiting_to_be_embedded(runtime.store, runtime.machine.env)
    return bool(Switch(runtime).due() or embedding) or any(is_due(runtime, job) for job in JOBS)


def work_is_coming(runtime: Runtime) -> bool:
    return bool(Switch(runtime).outstanding())


def run_due_jobs(runtime: Runtime) -> None:
    with contextlib.suppress(LockBusy):  # a command is doing it
        Switch(runtime).carry_on(patience=0)
    finish_purges(runtime.store)
    runtime.store.sessions.end_vanished()
    runtime.store.index.catch_up()
