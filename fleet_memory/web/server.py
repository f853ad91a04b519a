"""Putting the routes together, and listening."""

from __future__ import annotations

import contextlib
import socket
import ssl
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from mcp.server.auth.routes import create_protected_resource_routes
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.platform.installation import was_replaced
from fleet_memory.web import tools
from fleet_memory.web.consent import consent_route
from fleet_memory.web.console.app import console_routes, not_found
from fleet_memory.web.console.request import Console
from fleet_memory.web.devices import device_routes
from fleet_memory.web.oauth import SCOPES, Provider, oauth_routes
from fleet_memory.web.presence import LOOPBACK_NAMES, checked_site_url
from fleet_memory.web.security import SecurityMiddleware
from fleet_memory.web.site import Site, is_loopback


@dataclass(frozen=True)
class ListenOptions:
    host: str
    port: int
    url: str | None
    certificate: Path | None
    key: Path | None
    is_behind_a_proxy: bool

    def open(self) -> tuple[socket.socket, str]:
        """Bind the socket, and return it with the URL that callers use."""
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise InvalidInput(
                f"Cannot listen there: {describe(error)}. Give another --port or --host."
            ) from None
        # asyncio leaves this off for a socket that it is handed, and a body then waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{self.host}]" if ":" in self.host else self.host
        own = f"http{'s' if self.certificate else ''}://{host}:{listener.getsockname()[1]}"
        return listener, (self.url or own).rstrip("/")

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise InvalidInput("--tls-key needs --tls-cert.")
        if not (is_loopback(self.host) or self.certificate or self.is_behind_a_proxy):
            raise InvalidInput(
                f"Keys and memories would cross {self.host} unencrypted. Give --tls-cert and "
                "--tls-key, or --behind-proxy if a proxy in front provides TLS."
            )
        if self.url is not None:
            checked_site_url(self.url)
        elif self.host not in LOOPBACK_NAMES:
            raise InvalidInput("Give the address that callers use, with --url https://...")
        try:
            if self.certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise InvalidInput(
                f"The certificate or its key is unusable: {describe(error)}"
            ) from None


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
    config = uvicorn.Config(
        front,
        ssl_certfile=listening.certificate,
        ssl_keyfile=listening.key,
        log_level="warning",
        ws="none",
        proxy_headers=listening.is_behind_a_proxy,
        server_header=False,
        limit_concurrency=200,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)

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
