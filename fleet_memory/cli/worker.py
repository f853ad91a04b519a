from __future__ import annotations

import contextlib
import os
import resource
from typing import Annotated

import typer

from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.platform.worker import HANDED_LOCK
from fleet_memory.recall.embedding_status import search_state
from fleet_memory.worker.control import stop_worker, wait_for_worker
from fleet_memory.worker.jobs import JOBS, run_job

app = typer.Typer(rich_markup_mode=None)
worker = group(
    app, "worker", "Wait for, hurry or stop the background worker.", "wait", has_default=False
)


@command(worker, "wait")
def wait(call: Invocation) -> None:
    """Return when no background job is due and every memory is embedded.

    Example: fleet-memory worker wait
    """
    with call.runtime(create=False, resume=False) as runtime:
        wait_for_worker(runtime)
        search = search_state(runtime.store, os.environ)
    call.result({"idle": True, "search": search}, [f"Idle. Search is {search}."])


@command(worker, "now")
def now(call: Invocation) -> None:
    """Do the queued work at once: transcripts, due sources, summaries, beliefs, lint and tidy-up.

    Example: fleet-memory worker now
    """
    with call.runtime(create=False) as runtime:
        done = {job.name: run_job(runtime, job, True) for job in JOBS if job.queued(runtime, True)}
    lines = [f"{name}: {each.line}" for name, each in done.items()] or ["Nothing is queued."]
    call.result(
        {name: {"outcome": d.outcome, "failed": d.failed} for name, d in done.items()}, lines
    )
    if any(each.failed for each in done.values()):
        raise typer.Exit(1)


@command(worker, "stop")
def stop(call: Invocation) -> None:
    """Stop the worker. The next session or job starts it again.

    Example: fleet-memory worker stop
    """
    stopped = stop_worker(call.home)
    call.result({"stopped": stopped}, ["Stopped." if stopped else "No worker is running."])


@command(worker, "run")
def run(
    call: Invocation, has_lock: Annotated[bool, typer.Option("--has-lock", hidden=True)] = False
) -> None:
    """Be the worker, in the foreground, until it is no longer needed.

    Example: fleet-memory worker run
    """
    from fleet_memory.worker.loop import run_worker

    with contextlib.suppress(OSError):  # an agent waits for as long as we hold a pipe of its own
        os.closerange(HANDED_LOCK + 1, min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 4096))
    run_worker(call.home, os.environ, has_lock)
