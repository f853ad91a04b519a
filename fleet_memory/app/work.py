"""Background work as the user sees it: the jobs, and the runs of the text model."""

from __future__ import annotations

from collections.abc import Sequence

from fleet_memory.core.records import RunRecord
from fleet_memory.recall.embedding_status import search_state
from fleet_memory.runtime import Runtime
from fleet_memory.store.model_runs import Pause
from fleet_memory.worker.jobs import JOBS, Job, JobResult, run_job, wait_for_worker


def model_runs(runtime: Runtime, most: int) -> tuple[list[RunRecord], Pause | None]:
    """Return the text model's latest runs, and its pause if it has one."""
    return runtime.store.model_runs.latest(most), runtime.store.model_runs.pause_of(
        runtime.settings.model
    )


def run_queued(runtime: Runtime, jobs: Sequence[Job] = JOBS) -> dict[str, JobResult]:
    """Run at once each job that has something queued, which is also what the settings allow."""
    return {job.name: run_job(runtime, job, True) for job in jobs if job.queued(runtime, True)}


def wait_until_idle(runtime: Runtime) -> str:
    """Wait until no job is due, and return how search stands."""
    wait_for_worker(runtime)
    return search_state(runtime.store, runtime.env)
