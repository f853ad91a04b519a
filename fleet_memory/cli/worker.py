from __future__ import annotations

import os
from typing import Annotated

import typer

from fleet_memory.app.work import run_queued, wait_until_idle
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.platform.worker import close_inherited_files, stop_worker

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
        search = wait_until_idle(runtime)
    call.result({"idle": True, "search": search}, [f"Idle. Search is {search}."])


@command(worker, "now")
def now(call: Invocation) -> None:
    """Do the queued work at once: transcripts, due sources, summaries, beliefs, lint and tidy-up.

    Example: fleet-memory worker now
    """
    with call.runtime(create=False) as runtime:
        done = run_queued(runtime)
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
    from fleet_memory.hooks.entry import answer_forwarded
    from fleet_memory.worker.loop import run_worker

    close_inherited_files()
    run_worker(call.home, os.environ, has_lock, answer_forwarded)
