"""Background work, and the page on which the owner's own tasks are followed."""

from fleet_memory.app.settings import model_use
from fleet_memory.app.work import job_results, run_queued
from fleet_memory.core.errors import FleetMemoryError, NotFound
from fleet_memory.platform.worker import worker_is_running
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.pages.settings import STATUS
from fleet_memory.web.console.request import Request, Routes

routes = Routes()


@routes.page("/work")
def work(request: Request) -> Outcome:
    values = {
        "jobs": job_results(request.runtime),
        "status": request.cached(STATUS),
        "runs": model_use(request.runtime).runs,
        "is_running": worker_is_running(request.runtime.home),
        "tasks": request.console.tasks.running,
    }
    return Render("work", values)


@routes.action("/work/{job}")
def run_now(request: Request) -> Outcome:
    job = request["job"]

    def run(runtime: Runtime, _: Progress) -> Redirect:
        if not (done := run_queued(runtime, job).get(job)):
            return Redirect("/work", "Nothing is queued for it.")
        if done.failed:
            raise FleetMemoryError(f"Failed: {done.outcome}")
        return Redirect("/work", f"Done: {done.outcome}")

    return request.start(f"Running {job}", run)


@routes.page("/tasks/{id}")
def task(request: Request) -> Outcome:
    found = request.console.tasks.get(request["id"])
    outcome = found.outcome or Render("task", {"task": found})
    if outcome is found.outcome and not request.is_a_refresh:
        found.is_seen = True
        if isinstance(outcome, Redirect):  # its notice is for once, and may be a key
            found.outcome = Redirect(outcome.url)
    return outcome


@routes.action("/tasks/{id}")
def proceed(request: Request) -> Outcome:
    found = request.console.tasks.get(request["id"])
    shown = found.outcome
    if not (isinstance(shown, Render) and shown.proceed):
        raise NotFound("That was done already, so there is nothing to confirm.")
    outcome = shown.proceed(request)
    if isinstance(outcome, Redirect) and outcome.url.partition("?")[0] != request.path:
        found.outcome = Render("confirmed", {"result": outcome.url})  # for the Back button
    return outcome
