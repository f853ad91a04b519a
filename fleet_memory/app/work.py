"""Background work as the user sees it: the worker and its jobs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fleet_memory.core.errors import NotFound
from fleet_memory.platform.home import Home
from fleet_memory.platform.processes import close_inherited_files
from fleet_memory.recall.embedding_status import search_state
from fleet_memory.runtime import Runtime
from fleet_memory.worker.jobs import JOBS, SYNC, JobResult, recent_work, run_job, wait_for_worker

if TYPE_CHECKING:
    from fleet_memory.worker.loop import HookAnswerer


def job_results(runtime: Runtime) -> dict[str, JobResult | None]:
    """Return each job's name with its last result."""
    recent = recent_work(runtime)
    return {job.name: recent.get(job.name) for job in JOBS}


def run_queued(runtime: Runtime, name: str = "") -> dict[str, JobResult]:
    """Run the named job, or else all, if something is queued for it that the settings allow."""
    if not (jobs := [job for job in JOBS if name in ("", job.name)]):
        raise NotFound("There is no such job.")
    # Only a remote knows whether it has news.
    asks = name == SYNC[0].name and runtime.store.remotes.all()
    due = (job for job in jobs if asks or job.queued(runtime, True))
    return {job.name: run_job(runtime, job, True) for job in due}


def wait_until_idle(runtime: Runtime) -> str:
    """Wait until no job is due, and return how search stands."""
    wait_for_worker(runtime)
    return search_state(runtime.store, runtime.env)


def become_worker(home: Home, env: Mapping[str, str], has_lock: bool, answer: HookAnswerer) -> None:
    """Run the worker in this process. `answer` handles the hooks that are forwarded to it."""
    from fleet_memory.worker.loop import run_worker  # only the worker needs all of that

    close_inherited_files()
    run_worker(home, env, has_lock, answer)
