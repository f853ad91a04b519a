"""Background work, and the page on which the owner's own tasks are followed."""

from __future__ import annotations

from fleet_memory.background.jobs import JOBS, recent_work, run_job
from fleet_memory.core.errors import FleetMemoryError, NotFound
from fleet_memory.core.worker_link import worker_is_running
from fleet_memory.llm.model_state import latest_runs
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Go, Outcome, Show
from fleet_memory.web.console.pages.settings import STATUS
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_SHOWN_RUNS = 10


@routes.page("/work")
def work(visit: Visit) -> Outcome:
    values = {
        "jobs": JOBS,
        "status": visit.survey(STATUS),
        "recent": recent_work(visit.runtime),
        "runs": latest_runs(visit.store.db, _SHOWN_RUNS),
        "is_running": worker_is_running(visit.runtime.home),
        "tasks": visit.console.tasks.running,
    }
    return Show("work", values)


@routes.action("/work/{job}")
def run_now(visit: Visit) -> Outcome:
    if (job := next((each for each in JOBS if each.name == visit["job"]), None)) is None:
        raise NotFound("There is no such job.")

    def run(runtime: Runtime, _: Progress) -> Go:
        # What is queued is also what the settings allow, such as sending to the model.
        if not job.queued(runtime, True):
            return Go("/work", "Nothing is queued for it.")
        done = run_job(runtime, job, at_once=True)
        if done.failed:
            raise FleetMemoryError(f"Failed: {done.outcome}")
        return Go("/work", f"Done: {done.outcome}")

    return visit.start(f"Running {job.name}", run)


@routes.page("/tasks/{id}")
def task(visit: Visit) -> Outcome:
    found = visit.console.tasks.get(visit["id"])
    outcome = found.outcome or Show("task", {"task": found})
    if outcome is found.outcome and not visit.is_a_refresh:
        found.is_seen = True
        if isinstance(outcome, Go):  # its notice is for once, and may be a key
            found.outcome = Go(outcome.url)
    return outcome


@routes.action("/tasks/{id}")
def proceed(visit: Visit) -> Outcome:
    shown = visit.console.tasks.get(visit["id"]).outcome
    if not (isinstance(shown, Show) and shown.proceed):
        raise NotFound("There is nothing to confirm.")
    return shown.proceed(visit)
