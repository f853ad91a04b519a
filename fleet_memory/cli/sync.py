from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from fleet_memory.app.sync import (
    RemoteReport,
    has_sync_conflicts,
    join_remote,
    leave_remote,
    personal_status,
    sync_now,
)
from fleet_memory.cli.invocation import DryRun, Invocation, command, given_key
from fleet_memory.runtime import Runtime
from fleet_memory.sync.urls import checked_url

app = typer.Typer(rich_markup_mode=None)


@command(app, "sync")
def sync(
    call: Invocation,
    remote: Annotated[
        str | None, typer.Option(metavar="URL", help="Join this private git remote.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(help="This device's key to a hub; - reads it from stdin.")
    ] = None,
    leave: Annotated[bool, typer.Option("--leave", help="Stop; the memories stay.")] = False,
    erase_history: Annotated[
        bool, typer.Option("--erase-history", help="Replace your remote's history by one commit.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Exchange changes with your other devices and your teams, now.

    Example: fleet-memory sync --remote git@example.com:me/memory.git
    """
    if (leave and (remote or erase_history)) or (key and not remote):
        raise typer.BadParameter("--leave goes alone, and --key needs --remote.")
    url = None if remote is None else checked_url(remote, Path.cwd())
    with call.runtime(create=bool(url) and not dry_run, resume=not dry_run) as runtime:
        if url and (dry_run or call.can_ask):
            call.say(f"Your user, project and thread memories go to {url}, unencrypted.")
        if dry_run:
            status = personal_status(runtime)
            return call.result(status.to_json(), [status.line, "Nothing was changed."])
        if leave:
            leave_remote(runtime)
            return call.result(
                personal_status(runtime).to_json(), ["Sync is off. The memories stay."]
            )
        if url:
            if call.can_ask:
                call.confirm("Is it private, and yours alone?")
            join_remote(runtime, url, key and given_key(key))
        return report_sync(call, runtime, sync_now(runtime, None, erase_history))


def report_sync(call: Invocation, runtime: Runtime, reports: Sequence[RemoteReport]) -> None:
    call.warn(*reports[0].warnings)
    lines = []
    for each in (each for each in reports if not each.error):
        lines += [f"{each.status.line} {each.sent:,} sent, {each.received:,} received."]
        lines += [f"  A name was taken on another device; see {name}." for name in each.renamed]
        lines += [f"! {item.message}" for item in each.status.attention()]
    lines += ["Next: `fleet-memory conflicts`."] * has_sync_conflicts(runtime)
    for error in filter(None, (each.error for each in reports)):
        call.say(*lines)
        call.warn("Your changes are safe here, and are sent once that is mended.")
        raise error
    call.result(reports[0].to_json() | {"remotes": [each.to_json() for each in reports]}, lines)
