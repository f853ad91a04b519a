from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fleet_memory.cli.devices import given_key
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.runtime import Runtime
from fleet_memory.store.remotes import PERSONAL, Remotes, checked_url
from fleet_memory.sync import engine
from fleet_memory.sync.conflicts import resolve_by_model, sync_conflicts
from fleet_memory.sync.device_key import keep_key
from fleet_memory.sync.status import sync_status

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
        store = runtime.store
        if url and (dry_run or call.can_ask):
            call.say(f"Your user, project and thread memories go to {url}, unencrypted.")
        if dry_run:
            status = sync_status(store)
            return call.result(status.to_json(), [status.line, "Nothing was changed."])
        if leave:
            engine.leave(store, PERSONAL)
            return call.result(sync_status(store).to_json(), ["Sync is off. The memories stay."])
        if url:
            if call.can_ask:
                call.confirm("Is it private, and yours alone?")
            if key:
                keep_key(store.home, url, given_key(key))
            engine.join(store, PERSONAL, url)
        joined = [remote.id for remote in Remotes(store.db).all()]
        if not joined or (erase_history and PERSONAL not in joined):
            raise InvalidInput("Sync is off. `fleet-memory sync --remote URL` joins a remote.")
        return sync_now(call, runtime, joined, erase_history)


def sync_now(
    call: Invocation, runtime: Runtime, remote_ids: Sequence[str], erase_history: bool = False
) -> None:
    """Sync with each remote and print the results. One that fails does not stop the others."""
    results: list[dict[str, Any]] = []
    lines, failure = [], None
    for remote_id in remote_ids:
        try:
            outcome = engine.sync(runtime, remote_id, erase_history and remote_id == PERSONAL)
            resolved, failures = resolve_by_model(runtime)
            call.warn(*failures)
            if resolved:
                outcome.sent += engine.sync(runtime, remote_id).sent
        except FleetMemoryError as error:
            failure = failure or error
            continue
        status = sync_status(runtime.store, remote_id)
        results.append(status.to_json() | asdict(outcome))
        lines += [f"{status.line} {outcome.sent:,} sent, {outcome.received:,} received."]
        lines += [f"  A name was taken on another device; see {each}." for each in outcome.renamed]
        lines += [f"! {item.message}" for item in status.attention()]
    if sync_conflicts(runtime.store):
        lines.append("Next: `fleet-memory conflicts`.")
    if failure:
        call.say(*lines)
        call.warn("Your changes are safe here, and are sent once that is mended.")
        raise failure
    call.result(results[0] | {"remotes": results}, lines)
