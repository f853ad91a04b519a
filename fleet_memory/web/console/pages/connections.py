"""Tokens for outside agents, and keys for devices."""

from __future__ import annotations

from urllib.parse import urlsplit

from fleet_memory.app import devices
from fleet_memory.app.serving import grants_of
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.paging import paged
from fleet_memory.core.permissions import Access
from fleet_memory.policy.grants import GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.web.presence import LOOPBACK_NAMES, PORT, served_at

routes = Routes()


@routes.page("/connections")
def connections(request: Request) -> Outcome:
    grants = grants_of(request.runtime)
    values = {
        "tokens": paged(grants.all(GrantKind.TOKEN, GrantKind.OAUTH), request.number("tokens", 1)),
        "devices": paged(grants.all(GrantKind.DEVICE), request.number("devices", 1)),
        "access": request.runtime.settings.outside_access,
        "address": _address(request),
        "serve_command": _serve_command(_address(request)),
        "is_on_demand": request.console.is_on_demand,
    }
    return Render("connections", values)


@routes.action("/tokens")
def create_token(request: Request) -> Outcome:
    if request["access"] not in (Access.READ, Access.WRITE):
        raise InvalidInput("Choose what the token may do.").at("access")
    grant, token = grants_of(request.runtime).create_token(
        request["name"].strip(),
        Access(request["access"]),
        bool(request["conversations"]),
        bool(request["trusted"]),
    )
    text = f"The token of {grant.name}. Copy it now: it is not shown again."
    return Redirect("/connections", Flash(text, secret=token))


@routes.action("/grants/{id}/revoke")
def revoke(request: Request) -> Outcome:
    grants = grants_of(request.runtime)
    grants.revoke(grant := grants.named(request["id"], *GrantKind))
    return request.back(f"{grant.name} can no longer connect.")


@routes.action("/devices")
def add_device(request: Request) -> Outcome:
    name, address = request["name"].strip(), _address(request)

    def work(runtime: Runtime, _: Progress) -> Redirect:
        return _invite(runtime, name, devices.add_device(runtime, name), address)

    return request.start("Preparing the hub", work)


@routes.action("/devices/{id}/replace")
def replace_key(request: Request) -> Outcome:
    name = grants_of(request.runtime).named(request["id"], GrantKind.DEVICE).name
    return _invite(
        request.runtime, name, devices.replace_key(request.runtime, name), _address(request)
    )


@routes.action("/devices/{id}/originals")
def originals(request: Request) -> Outcome:
    name = grants_of(request.runtime).named(request["id"], GrantKind.DEVICE).name
    if request["allowed"]:
        devices.allow_originals(request.runtime, name)
        return request.back(f"{name} may read the conversations that wrote memories.")
    devices.withdraw_originals(request.runtime, name)
    return request.back(f"{name} may no longer read conversations here.")


def _address(request: Request) -> str:
    """Return the URL to give to other machines."""
    return served_at(request.runtime) if request.console.is_on_demand else request.console.site.url


def _serve_command(address: str) -> str:
    parts = urlsplit(address)
    is_usual = parts.hostname not in LOOPBACK_NAMES or parts.port == PORT
    return "fleet-memory serve" if is_usual else f"fleet-memory serve --port {parts.port}"


def _invite(runtime: Runtime, name: str, key: str, address: str) -> Redirect:
    text = (
        f"With `{_serve_command(address)}` running here, run this on {name}. It is not shown again."
    )
    return Redirect(
        "/connections", Flash(text, secret=devices.invitation(runtime, name, key, address)[1])
    )
