"""Tokens for outside agents, keys for devices, and sync."""

from __future__ import annotations

from fleet_memory.core.access import Access
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.sharing import devices, syncing
from fleet_memory.sharing.channels import Channels
from fleet_memory.sharing.grants import Grants, Kind
from fleet_memory.sharing.progress import sync_status
from fleet_memory.store.store import Store
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Go, Notice, Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.visit import Routes, Visit
from fleet_memory.web.presence import served_at

routes = Routes()


@routes.page("/connections")
def connections(visit: Visit) -> Outcome:
    store, grants = visit.store, Grants(visit.store.db)
    values = {
        "tokens": paged(grants.all(Kind.TOKEN, Kind.OAUTH), visit.number("tokens", 1)),
        "devices": paged(grants.all(Kind.DEVICE), visit.number("devices", 1)),
        "remotes": [sync_status(store, channel.id) for channel in Channels(store.db).all()],
        "access": visit.runtime.settings.outside_access,
        "address": _address(visit),
        "is_on_demand": visit.console.is_on_demand,
    }
    return Show("connections", values)


@routes.action("/tokens")
def create_token(visit: Visit) -> Outcome:
    if visit["access"] not in (Access.READ, Access.WRITE):
        raise InvalidInput("Choose what the token may do.")
    grant, token = Grants(visit.store.db).create_token(
        visit["name"].strip(),
        Access(visit["access"]),
        bool(visit["conversations"]),
        bool(visit["trusted"]),
    )
    text = f"The token of {grant.name}. Copy it now: it is not shown again."
    return Go("/connections", Notice(text, secret=token))


@routes.action("/grants/{id}/revoke")
def revoke(visit: Visit) -> Outcome:
    grants = Grants(visit.store.db)
    grants.revoke(grant := grants.named(visit["id"], *Kind))
    return visit.back(f"{grant.name} can no longer connect.")


@routes.action("/devices")
def add_device(visit: Visit) -> Outcome:
    name, address = visit["name"].strip(), _address(visit)

    def work(runtime: Runtime, _: Progress) -> Go:
        return _invite(runtime.store, name, devices.add_device(runtime, name), address)

    return visit.start("Preparing the hub", work)


@routes.action("/devices/{id}/replace")
def replace_key(visit: Visit) -> Outcome:
    name = Grants(visit.store.db).named(visit["id"], Kind.DEVICE).name
    return _invite(visit.store, name, devices.replace_key(visit.store, name), _address(visit))


@routes.action("/devices/{id}/originals")
def originals(visit: Visit) -> Outcome:
    name = Grants(visit.store.db).named(visit["id"], Kind.DEVICE).name
    if visit["allowed"]:
        devices.allow_originals(visit.store, name)
        return visit.back(f"{name} may read the conversations that wrote memories.")
    devices.withdraw_originals(visit.store, name)
    return visit.back(f"{name} may no longer read conversations here.")


@routes.action("/sync")
def sync(visit: Visit) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Go:
        sent = received = failed = 0
        for channel in Channels(runtime.store.db).all():
            try:
                outcome = syncing.sync(runtime, channel.id)
                sent, received = sent + outcome.sent, received + outcome.received
            except FleetMemoryError:  # the channel keeps its error, which the page shows
                failed += 1
        trouble = f" {counted(failed, 'remote')} failed." if failed else ""
        return Go("/connections", f"{sent:,} sent, {received:,} received.{trouble}")

    return visit.start("Syncing", work)


def _address(visit: Visit) -> str:
    """A server that `ui` started is gone soon, so others are told that of `serve`."""
    return served_at(visit.store) if visit.console.is_on_demand else visit.console.site.url


def _invite(store: Store, name: str, key: str, address: str) -> Go:
    text = f"With `fleet-memory serve` running here, run this on {name}. It is not shown again."
    return Go("/connections", Notice(text, secret=devices.invitation(store, name, key, address)[1]))
