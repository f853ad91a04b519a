"""`tokens` and `devices`: who on other machines may reach this one."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fleet_memory.app import devices as feature
from fleet_memory.app.serving import grants_of, grants_to_widen
from fleet_memory.cli.invocation import Commands, Invocation, command, given_key
from fleet_memory.core import clock
from fleet_memory.core.permissions import Access
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.policy.grants import Grant, GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.web.presence import check_site_url, served_at

app = Commands()
tokens = app.group(
    "tokens", "Let agents on other machines use the memory tools.", "create container --access read"
)
_TRUSTED = "Its changes to user and team scope land without your approval."
_KINDS = (GrantKind.TOKEN, GrantKind.OAUTH)
devices = app.group("devices", "Give your other devices keys to this one.", "add laptop")
Name = Annotated[str, Argument(help="The other device's name.")]
Conversations = Annotated[bool, Option("--conversations", help="It may read conversations too.")]
GrantName = Annotated[str, Argument(help="A token's or an OAuth grant's.")]
End = Annotated[bool, Option("--end", help="Hold such changes again.")]
Key = Annotated[str, Option(help="From `devices allow` there; - reads it from stdin.")]
OtherUrl = Annotated[str, Argument(help="The other device's address.")]
ConnectedUrl = Annotated[str, Argument(help="As given to `connect`.")]
Url = Annotated[str | None, Option(help="This device's address (default: that of `serve`).")]


class Granted(StrEnum):
    READ = "read"
    WRITE = "write"


@command(tokens, "list")
def list_tokens(call: Invocation) -> None:
    """List the tokens and the OAuth grants."""
    with call.runtime(create=False) as runtime:
        show_grants(call, "tokens", grants_of(runtime).all(*_KINDS))


@command(tokens, "create", example="container --access read")
def create(
    call: Invocation,
    name: Annotated[str, Argument(help="Its changes are credited to this name.")],
    access: Annotated[Granted, Option(case_sensitive=False, help="The most that it may do.")],
    conversations: Conversations = False,
    trusted: Annotated[bool, Option("--trusted", help=_TRUSTED)] = False,
) -> None:
    """Make a token for /mcp. It is shown once."""
    with call.runtime() as runtime:
        grants, allowed = grants_to_widen(runtime), runtime.settings.outside_access
        grant, token = grants.create_token(name, Access(access), conversations, trusted)
    call.result(grant.to_json() | {"token": token}, [token])
    call.warn("It is not shown again. Send it as `Authorization: Bearer TOKEN`.")
    if allowed not in (access, "write"):
        step = f"`fleet-memory config set outside_access {access}`"
        call.warn(f"Outside access is {allowed}: {step}.")


@command(tokens, "revoke", example="container")
def revoke(call: Invocation, name: Annotated[str, Argument(help="Its name or id.")]) -> None:
    """End a token or an OAuth grant, at once."""
    with call.runtime(create=False) as runtime:
        grants = grants_of(runtime)
        grants.revoke(grant := grants.named(name, *_KINDS))
    call.result({"revoked": grant.name}, [f"Revoked {grant.name}."])


@command(tokens, "trust", example="container")
def trust(call: Invocation, name: GrantName, end: End = False) -> None:
    """Let its changes to user and team scope land without your approval."""
    with call.runtime() as runtime:
        grants = grants_of(runtime) if end else grants_to_widen(runtime)
        grants.put(grant := grants.named(name, *_KINDS)._replace(trusted=not end))
    call.result(grant.to_json(), [f"{grant.name} is {'no longer ' * end}trusted."])


@command(tokens, "sign-in")
def sign_in(call: Invocation) -> None:
    """Print a code for the console's or the OAuth consent page. It works once, for ten minutes."""
    with call.runtime() as runtime:
        code = grants_to_widen(runtime).sign_in_code()
    call.result({"code": code}, [code])


def show_grants(call: Invocation, title: str, grants: Sequence[Grant]) -> None:
    lines = []
    for each in grants:
        rights = each.access + ", conversations" * each.conversations + ", trusted" * each.trusted
        use = f"used {clock.age(each.last_used)}" if each.last_used else "never used"
        lines.append(f"{each.name}: {rights}; {use}")
    call.result({title: [each.to_json() for each in grants]}, lines or [f"No {title}."])


@command(devices, "list")
def list_devices(call: Invocation) -> None:
    """List the devices that have a key. `write` means that one syncs through this hub."""
    with call.runtime(create=False) as runtime:
        show_grants(call, "devices", grants_of(runtime).all(GrantKind.DEVICE))


@command(devices, "add", example="laptop")
def add(call: Invocation, name: Name, url: Url = None) -> None:
    """Let a device sync through this one, and print the command that joins it."""
    _check(url)
    with call.runtime() as runtime:
        _print_invitation(call, runtime, name, feature.add_device(runtime, name), url)


@command(devices, "replace", example="laptop")
def replace(call: Invocation, name: Name, url: Url = None) -> None:
    """Give a device a new key. The old one stops working at once."""
    _check(url)
    with call.runtime(create=False) as runtime:
        _print_invitation(call, runtime, name, feature.replace_key(runtime, name), url)


@command(devices, "remove", example="laptop")
def remove(call: Invocation, name: Name) -> None:
    """End a device's key at once. It keeps the memories that it has."""
    with call.runtime(create=False) as runtime:
        grants = grants_of(runtime)
        grants.revoke(grant := grants.named(name, GrantKind.DEVICE))
    call.result({"removed": grant.name}, [f"Removed {grant.name}."])


@command(devices, "allow", example="laptop")
def allow(call: Invocation, name: Name, url: Url = None) -> None:
    """Let a device read, on request, the conversations here that wrote memories."""
    _check(url)
    with call.runtime() as runtime:
        if key := feature.allow_originals(runtime, name):
            return _print_invitation(call, runtime, name, key, url)
    line = f"{name} may use `show --original` while `serve` runs here."
    return call.result({"name": name}, [line])


@command(devices, "withdraw", example="laptop")
def withdraw(call: Invocation, name: Name) -> None:
    """Stop a device from reading conversations here."""
    with call.runtime(create=False) as runtime:
        feature.withdraw_originals(runtime, name)
    call.result({"name": name}, [f"{name} may no longer read conversations here."])


@command(devices, "connect", example="https://desk.example.com --key -")
def connect(call: Invocation, url: OtherUrl, key: Key) -> None:
    """Have `show --original` ask another device."""
    with call.runtime() as runtime:
        address = checked_url(url, Path.cwd()).rstrip("/")
        feature.connect_device(runtime, address, given_key(key))
    call.result({"url": url}, [f"`show --original` will ask {url}."])


@command(devices, "disconnect", example="https://desk.example.com")
def disconnect(call: Invocation, url: ConnectedUrl) -> None:
    """Drop the key that `connect` kept."""
    with call.runtime(create=False) as runtime:
        feature.disconnect_device(runtime, url.rstrip("/"))
    call.result({"url": url}, [f"No key to {url} is kept."])


def _check(url: str | None) -> None:
    """Raise if `url` is invalid. Call it before a key is made or an old one revoked."""
    if url is not None:
        check_site_url(url)


def _print_invitation(
    call: Invocation, runtime: Runtime, name: str, key: str, url: str | None
) -> None:
    address, line = feature.invitation(runtime, name, key, url or served_at(runtime))
    lines = [f"With `fleet-memory serve` running here, run this on {name}:", "", f"  {line}"]
    call.result({"name": name, "url": address, "key": key, "command": line}, lines)
