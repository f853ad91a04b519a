from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from fleet_memory.adapters.remote import RemovedFromTeam
from fleet_memory.app.sync import (
    RemoteReport,
    has_sync_conflicts,
    join_commands,
    join_remote,
    leave_remote,
    personal_status,
    sync_now,
)
from fleet_memory.cli.invocation import DryRun, Invocation, command, given_key
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.sync.joining import Invitation

app = typer.Typer(rich_markup_mode=None)
Key = Annotated[
    str, typer.Option(help="This device's key to a hub or team server; - reads it from stdin.")
]
Code = Annotated[str, typer.Option(help="An encrypted remote's join code; - reads it from stdin.")]
Encrypt = Annotated[bool, typer.Option("--encrypt", help="Encrypt the git remote, new or in use.")]


@command(app, "sync")
def sync(
    call: Invocation,
    remote: Annotated[
        str | None, typer.Option(metavar="URL", help="Join this private git remote or team server.")
    ] = None,
    key: Key = "",
    encrypt: Encrypt = False,
    code: Code = "",
    bring: Annotated[
        bool, typer.Option("--bring", help="Send it what you had under another account.")
    ] = False,
    join_code: Annotated[
        bool,
        typer.Option("--join-code", help="Print how another device joins an encrypted remote."),
    ] = False,
    leave: Annotated[bool, typer.Option("--leave", help="Stop; the memories stay.")] = False,
    erase_history: Annotated[
        bool, typer.Option("--erase-history", help="Replace your remote's history by one commit.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Exchange changes with your other devices and your teams, now.

    Example: fleet-memory sync --remote git@example.com:me/memory.git
    """
    if (leave and (remote or erase_history or encrypt)) or ((key or code or bring) and not remote):
        raise typer.BadParameter("--leave goes alone, and --key, --code and --bring need --remote.")
    url = None if remote is None else checked_url(remote, Path.cwd())
    with call.runtime(create=bool(url) and not dry_run, resume=not dry_run) as runtime:
        if join_code:
            runtime.require_the_user("sees a join code")
            if not (found := join_commands(runtime)):
                raise InvalidInput(
                    "No remote is encrypted. `fleet-memory sync --encrypt` does that."
                )
            return call.result(
                {"code": found[0]["code"], "remotes": found}, [each["command"] for each in found]
            )
        if encrypt and not (url := url or personal_status(runtime).remote):
            raise InvalidInput("Give the remote to encrypt with --remote.")
        if url and (dry_run or call.can_ask):
            call.say(
                f"Your user, project and thread memories go to {url}, "
                f"{'' if encrypt or code else 'un'}encrypted."
            )
        if dry_run:
            status = personal_status(runtime)
            return call.result(status.to_json(), [status.line, "Nothing was changed."])
        if leave:
            leave_remote(runtime)
            return call.result(
                personal_status(runtime).to_json(), ["Sync is off. The memories stay."]
            )
        if url:
            given = invitation(call, url, key, code, encrypt, bring)
            if call.can_ask and not given.is_for_a_server:
                call.confirm("Is it private, and yours alone?")
            with telling_of_a_new_code(call, runtime, given):
                join_remote(runtime, given)
        return report_sync(call, runtime, sync_now(runtime, None, erase_history))


def invitation(
    call: Invocation, url: str, key: str, code: str, encrypt: bool, bring: bool
) -> Invitation:
    def offer() -> bool:
        return typer.confirm(
            "Encrypt it, so that its host can read nothing?", default=True, err=True
        )

    encrypts = encrypt or (offer if call.can_ask else False)
    return Invitation(url, given_key(key), given_key(code), encrypts, brings=bring)


@contextlib.contextmanager
def telling_of_a_new_code(call: Invocation, runtime: Runtime, given: Invitation) -> Iterator[None]:
    before = join_commands(runtime)
    yield
    if not given.code and any(each not in before for each in join_commands(runtime)):
        call.say(
            "It is encrypted. `fleet-memory sync --join-code` prints what the other devices need. "
            "Keep a copy of that, since nothing else opens the remote."
        )


def report_sync(call: Invocation, runtime: Runtime, reports: Sequence[RemoteReport]) -> None:
    call.warn(*reports[0].warnings)
    lines = []
    for each in (each for each in reports if not each.error):
        lines += [f"{each.status.line} {each.sent:,} sent, {each.received:,} received."]
        lines += [f"  {counted(each.proposed, 'change')} went to wait for approval."] * bool(
            each.proposed
        )
        lines += [f"  A name was taken on another device; see {name}." for name in each.renamed]
        lines += [f"! {item.message}" for item in each.status.attention()]
    lines += ["Next: `fleet-memory conflicts`."] * has_sync_conflicts(runtime)
    for error in filter(None, (each.error for each in reports)):
        call.say(*lines)
        if not isinstance(error, RemovedFromTeam):
            call.warn("Your changes are safe here, and are sent once that is mended.")
        raise error
    call.result(reports[0].to_json() | {"remotes": [each.to_json() for each in reports]}, lines)
