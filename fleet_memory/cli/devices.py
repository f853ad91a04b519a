from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from fleet_memory.app.devices import (
    add_device,
    allow_originals,
    connect_device,
    disconnect_device,
    invitation,
    replace_key,
    withdraw_originals,
)
from fleet_memory.app.serving import grants_of
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command, given_key
from fleet_memory.cli.tokens import show_grants
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.policy.grants import GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.web.presence import checked_site_url, served_at

app = typer.Typer(rich_markup_mode=None)
devices = group(app, "devices", "Give your other devices keys to this one.", "add laptop")

Name = Annotated[str, typer.Argument(help="The other device's name.")]
Url = Annotated[str | None, typer.Option(help="This device's address (default: that of `serve`).")]


@command(devices, "list")
def list_devices(call: Invocation) -> None:
    """List the devices that have a key. `write` means that one syncs through this hub.

    Example: fleet-memory devices
    """
    with call.runtime(create=False) as runtime:
        show_grants(call, "devices", grants_of(runtime).all(GrantKind.DEVICE))


@command(devices, "add")
def add(call: Invocation, name: Name, url: Url = None) -> None:
    """Let a device sync through this one, and print the command that joins it.

    Example: fleet-memory devices add laptop
    """
    _check(url)
    with call.runtime() as runtime:
        _print_invitation(call, runtime, name, add_device(runtime, name), url)


@command(devices, "replace")
def replace(call: Invocation, name: Name, url: Url = None) -> None:
    """Give a device a new key. The old one stops working at once.

    Example: fleet-memory devices replace laptop
    """
    _check(url)
    with call.runtime(create=False) as runtime:
        _print_invitation(call, runtime, name, replace_key(runtime, name), url)


@command(devices, "remove")
def remove(call: Invocation, name: Name) -> None:
    """End a device's key at once. It keeps the memories that it has.

    Example: fleet-memory devices remove laptop
    """
    with call.runtime(create=False) as runtime:
        grants = grants_of(runtime)
        grants.revoke(grant := grants.named(name, GrantKind.DEVICE))
    call.result({"removed": grant.name}, [f"Removed {grant.name}."])


@command(devices, "allow")
def allow(call: Invocation, name: Name, url: Url = None) -> None:
    """Let a device read, on request, the conversations here that wrote memories.

    Example: fleet-memory devices allow laptop
    """
    _check(url)
    with call.runtime() as runtime:
        if key := allow_originals(runtime, name):
            return _print_invitation(call, runtime, name, key, url)
    return call.result(
        {"name": name}, [f"{name} may use `show --original` while `serve` runs here."]
    )


@command(devices, "withdraw")
def withdraw(call: Invocation, name: Name) -> None:
    """Stop a device from reading conversations here.

    Example: fleet-memory devices withdraw laptop
    """
    with call.runtime(create=False) as runtime:
        withdraw_originals(runtime, name)
    call.result({"name": name}, [f"{name} may no longer read conversations here."])


@command(devices, "connect")
def connect(
    call: Invocation,
    url: Annotated[str, typer.Argument(help="The other device's address.")],
    key: Annotated[str, typer.Option(help="From `devices allow` there; - reads it from stdin.")],
) -> None:
    """Have `show --original` ask another device.

    Example: fleet-memory devices connect https://desk.example.com --key -
    """
    with call.runtime() as runtime:
        connect_device(runtime, checked_url(url, Path.cwd()).rstrip("/"), given_key(key))
    call.result({"url": url}, [f"`show --original` will ask {url}."])


@command(devices, "disconnect")
def disconnect(
    call: Invocation, url: Annotated[str, typer.Argument(help="As given to `connect`.")]
) -> None:
    """Drop the key that `connect` kept.

    Example: fleet-memory devices disconnect https://desk.example.com
    """
    with call.runtime(create=False) as runtime:
        disconnect_device(runtime, url.rstrip("/"))
    call.result({"url": url}, [f"No key to {url} is kept."])


def _check(url: str | None) -> None:
    """Raise if `url` is invalid. Call it before a key is made or an old one revoked."""
    if url is not None:
        checked_site_url(url)


def _print_invitation(
    call: Invocation, runtime: Runtime, name: str, key: str, url: str | None
) -> None:
    address, line = invitation(runtime, name, key, url or served_at(runtime))
    lines = [f"With `fleet-memory serve` running here, run this on {name}:", "", f"  {line}"]
    call.result({"name": name, "url": address, "key": key, "command": line}, lines)
