"""The `threads` commands."""

from __future__ import annotations

import shlex
from typing import Annotated

import typer

from fleet_memory.app.threads import close_thread, open_thread, open_threads
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command, read_input
from fleet_memory.core import clock
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.text import counted

app = typer.Typer(rich_markup_mode=None)
threads = group(
    app, "threads", "Have several agents share what they learn while they work.", "close release"
)
Name = Annotated[str, typer.Argument(help="The thread's name.")]


@command(threads, "list")
def list_(call: Invocation) -> None:
    """List the open threads.

    Example: fleet-memory threads
    """
    with call.runtime(create=False) as runtime:
        found = open_threads(runtime)
    lines = [
        f"{t.name}: {counted(t.memories, 'memory', 'memories')}, opened {clock.age(t.opened)}"
        for t in found
    ]
    listing = [each._asdict() | {"opened": clock.iso(each.opened)} for each in found]
    call.result(
        {"threads": listing}, lines or ["No thread is open. `run --thread NAME` opens one."]
    )


@command(threads, "open")
def open_(
    call: Invocation,
    name: Name,
    brief: Annotated[
        str, typer.Option(help="What each agent starts with; - reads it from stdin.")
    ] = "",
) -> None:
    """Open a thread, or replace its brief.

    Example: fleet-memory threads open release --brief "Ship 2.0. Change no public name."
    """
    text = read_input(FILE_BYTES) if brief == "-" else brief
    with call.runtime(scan=False) as runtime:
        open_thread(runtime, name, text)
    call.result(
        {"thread": name},
        [f"Start each agent with `fleet-memory run AGENT --thread {shlex.quote(name)}`."],
    )


@command(threads, "close")
def close(call: Invocation, name: Name) -> None:
    """Close a thread, and list what is worth keeping. Its memories stay.

    Example: fleet-memory threads close release
    """
    with call.runtime(create=False) as runtime:
        found = close_thread(runtime, name)
    worth = [each for each in found if each.reason]
    lines = [
        f"Closed {name}. {'Worth keeping:' if worth else 'Nothing in it seems worth keeping.'}"
    ]
    for memory, reason in worth:
        lines += [
            f"  {memory.name}: {memory.description} ({reason})",
            f"    fleet-memory promote {memory.id} --to project",
        ]
    listing = [
        memory.to_json() | {"worth_keeping": bool(reason), "reason": reason}
        for memory, reason in found
    ]
    call.result({"thread": name, "memories": listing}, lines)
