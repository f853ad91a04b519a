from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.app.serving import grants_of, grants_to_widen
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.permissions import Access
from fleet_memory.policy.grants import Grant, GrantKind

app = typer.Typer(rich_markup_mode=None)
tokens = group(
    app,
    "tokens",
    "Let agents on other machines use the memory tools.",
    "create container --access read",
)

_TRUSTED = "Its changes to user and team scope land without your approval."
_KINDS = (GrantKind.TOKEN, GrantKind.OAUTH)


class Granted(StrEnum):
    READ = "read"
    WRITE = "write"


@command(tokens, "list")
def list_tokens(call: Invocation) -> None:
    """List the tokens and the OAuth grants.

    Example: fleet-memory tokens
    """
    with call.runtime(create=False) as runtime:
        show_grants(call, "tokens", grants_of(runtime).all(*_KINDS))


@command(tokens, "create")
def create(
    call: Invocation,
    name: Annotated[str, typer.Argument(help="Its changes are credited to this name.")],
    access: Annotated[Granted, typer.Option(case_sensitive=False, help="The most that it may do.")],
    conversations: Annotated[
        bool, typer.Option("--conversations", help="It may read conversations too.")
    ] = False,
    trusted: Annotated[bool, typer.Option("--trusted", help=_TRUSTED)] = False,
) -> None:
    """Make a token for /mcp. It is shown once.

    Example: fleet-memory tokens create container --access read
    """
    with call.runtime() as runtime:
        grant, token = grants_to_widen(runtime).create_token(
            name, Access(access), conversations, trusted
        )
        allowed = runtime.settings.outside_access
    call.result(grant.to_json() | {"token": token}, [token])
    call.warn("It is not shown again. Send it as `Authorization: Bearer TOKEN`.")
    if allowed not in (access, "write"):
        call.warn(
            f"Outside access is {allowed}: `fleet-memory config set outside_access {access}`."
        )


@command(tokens, "revoke")
def revoke(call: Invocation, name: Annotated[str, typer.Argument(help="Its name or id.")]) -> None:
    """End a token or an OAuth grant, at once.

    Example: fleet-memory tokens revoke container
    """
    with call.runtime(create=False) as runtime:
        grants = grants_of(runtime)
        grants.revoke(grant := grants.named(name, *_KINDS))
    call.result({"revoked": grant.name}, [f"Revoked {grant.name}."])


@command(tokens, "trust")
def trust(
    call: Invocation,
    name: Annotated[str, typer.Argument(help="A token's or an OAuth grant's.")],
    end: Annotated[bool, typer.Option("--end", help="Hold such changes again.")] = False,
) -> None:
    """Let its changes to user and team scope land without your approval.

    Example: fleet-memory tokens trust container
    """
    with call.runtime() as runtime:
        grants = grants_of(runtime) if end else grants_to_widen(runtime)
        grants.put(grant := grants.named(name, *_KINDS)._replace(trusted=not end))
    call.result(grant.to_json(), [f"{grant.name} is {'no longer ' * end}trusted."])


@command(tokens, "sign-in")
def sign_in(call: Invocation) -> None:
    """Print a code for the console's or the OAuth consent page. It works once, for ten minutes.

    Example: fleet-memory tokens sign-in
    """
    with call.runtime() as runtime:
        code = grants_to_widen(runtime).sign_in_code()
    call.result({"code": code}, [code])


def show_grants(call: Invocation, title: str, grants: Sequence[Grant]) -> None:
    lines = [
        f"{each.name}: {each.access}{', conversations' if each.conversations else ''}"
        f"{', trusted' if each.trusted else ''}; "
        + (f"used {clock.age(each.last_used)}" if each.last_used else "never used")
        for each in grants
    ]
    call.result({title: [each.to_json() for each in grants]}, lines or [f"No {title}."])
