from __future__ import annotations

import contextlib
import os
import resource

import typer

from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.worker.control import stop_worker, wait_for_worker

app = typer.Typer()
worker = typer.Typer(help="The background worker.", no_args_is_help=True)
app.add_typer(worker, name="worker")


@command(worker, "wait")
def wait(call: Invocation) -> None:
    """Return when no background job is due.

    Example: fleet-memory worker wait
    """
    with call.runtime(create=False, resume=False) as runtime:
        wait_for_worker(runtime)
    call.result({"idle": True})


@command(worker, "stop")
def stop(call: Invocation) -> None:
    """Stop the worker. The next session or job starts it again.

    Example: fleet-memory worker stop
    """
    stopped = stop_worker(call.home)
    call.result({"stopped": stopped}, ["Stopped." if stopped else "No worker is running."])


@command(worker, "run")
def run(call: Invocation) -> None:
    """Be the worker, in the foreground, until it is no longer needed.

    Example: fleet-memory worker run
    """
    from fleet_memory.worker.loop import run_worker

    with contextlib.suppress(OSError):  # an agent waits for as long as we hold a pipe of its own
        os.closerange(3, min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 4096))
    run_worker(call.home, os.environ)
