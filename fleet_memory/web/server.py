"""Putting the routes together, and listening."""

from __future__ import annotations

import contextlib
import socket
import threading
import time
from collections.abc import AsyncIterator

from mcp.server.auth.routes import create_protected_resource_routes
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fleet_memory.platform.installation import was_replaced
from fleet_memory.web import tools
from fleet_memory.web.consent import consent_route
from fleet_memory.web.console.app import console_routes, not_found
from fleet_memory.web.console.request import Console
from fleet_memory.web.devices import device_routes
from fleet_memory.web.listening import ListenOptions
from fleet_memory.web.oauth import SCOPES, Provider, oauth_routes
from fleet_memory.web.security import SecurityMiddleware
from fleet_memory.web.site import Site


def all_routes(site: Site, console: Console) -> tuple[list[Route], tools.OutsideTools]:
    outside, provider, issuer = tools.OutsideTools(site), Provider(site), AnyHttpUrl(site.url)
    oauth = oauth_routes(site, provider)
    for route in oauth:
        if route.path != "/revoke":
            route.app = _only_with_outside_access(site, route.app)
    about = create_protected_resource_routes(
        AnyHttpUrl(site.url + tools.PATH), [issuer], SCOPES, "fleet-memory"
    )
    mcp = Route(tools.PATH, outside, methods=["POST"])  # no stream, which would outlive its grant
    others = [consent_route(site, provider), *device_routes(site), *console_routes(console)]
    return [mcp, *oauth, *about, *others], outside


def build_app(site: Site, console: Console) -> SecurityMiddleware:
    routes, outside = all_routes(site, console)

    @contextlib.asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        async with outside.manager.run():
            yield

    return SecurityMiddleware(
        Starlette(routes=routes, lifespan=lifespan, exception_handlers={404: not_found}), site
    )


def serve(
    site: Site, listening: ListenOptions, listener: socket.socket, until_idle: float | None
) -> None:
    console = Console(site, is_on_demand=bool(until_idle))
    front = build_app(site, console)
    server = listening.server_for(front)

    def stop_when_idle(seconds: float) -> None:
        while site.home.state.exists() and (
            console.tasks.are_busy or (front.idle_for < seconds and not was_replaced())
        ):
            time.sleep(1)
        server.should_exit = True

    if until_idle:
        threading.Thread(target=stop_when_idle, args=(until_idle,), daemon=True).start()
    server.run([listener])


def _only_with_outside_access(site: Site, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await tools.require_outside_access(site)
        await app(scope, receive, send)

    return guarded
