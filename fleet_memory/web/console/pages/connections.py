"""Tokens for outside agents, keys for devices, and sync."""

from __future__ import annotations

from fleet_memory.app import devices
from fleet_memory.app.serving import grants_of
from fleet_memory.app.sync import remote_statuses, sync_now
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.paging import paged
from fleet_memory.core.permissions import Access
from fleet_memory.core.text import counted
from fleet_memory.policy.grants import GrantKind
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.web.presence import served_at

routes = Routes()


@routes.page("/connections")
def connections(request: Request) -> Outcome:
    grants = grants_of(request.runtime)
    values = {
        "tokens": paged(grants.all(GrantKind.TOKEN, GrantKind.OAUTH), request.number("tokens", 1)),
        "devices": paged(grants.all(GrantKind.DEVICE), request.number("devices", 1)),
        "remotes": remote_statuses(request.runtime),
        "access": request.runtime.settings.outside_access,
        "address": _address(request),
        "is_on_demand": request.console.is_on_demand,
    }
    return Render("connections", values)


@routes.action("/tokens")
def create_token(request: Request) -> Outcome:
    if request["access"] not in (Access.READ, Access.WRITE):
        raise InvalidInput("Choose what the token may do.")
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


@routes.action("/sync")
def sync(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        reports = sync_now(runtime)
        sent, received = sum(r.sent for r in reports), sum(r.received for r in reports)
        failed = sum(bool(each.error) for each in reports)  # the page shows why
        trouble = f" {counted(failed, 'remote')} failed." if failed else ""
        return Redirect("/connections", f"{sent:,} sent, {received:,} received.{trouble}")

    return request.start("Syncing", work)


def _address(request: Request) -> str:
    """Return the URL to give to other machines: that of `serve` if this server is on demand.

    A server that `ui` started stops soon.
    """
    return served_at(request.runtime) if request.console.is_on_demand else request.console.site.url


def _invite(runtime: Runtime, name: str, key: str, address: str) -> Redirect:
    text = f"With `fleet-memory serve` running here, run this on {name}. It is not shown again."
    return Redirect(
        "/connections", Flash(text, secret=devices.invitation(runtime, name, key, address)[1])
    )
