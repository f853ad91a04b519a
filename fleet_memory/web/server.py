"""Putting the routes together, and listening."""

import socket
import threading
import time

from starlette.applications import Starlette
from starlette.routing import Route

from fleet_memory.platform.processes import was_replaced
from fleet_memory.web import tools
from fleet_memory.web.console.app import console_routes, not_found
from fleet_memory.web.console.request import Console
from fleet_memory.web.devices import device_routes
from fleet_memory.web.listening import ListenOptions
from fleet_memory.web.oauth import oauth_routes
from fleet_memory.web.security import SecurityMiddleware
from fleet_memory.web.site import Site


def all_routes(site: Site, console: Console) -> tuple[list[Route], tools.OutsideTools]:
    outside = tools.OutsideTools(site)
    mcp = Route(tools.PATH, outside, methods=["POST"])  # no stream, which would outlive its grant
    return [mcp, *oauth_routes(site), *device_routes(site), *console_routes(console)], outside


def build_app(site: Site, console: Console) -> SecurityMiddleware:
    routes, outside = all_routes(site, console)
    app = Starlette(routes=routes, lifespan=outside.lifespan, exception_handlers={404: not_found})
    return SecurityMiddleware(app, site)


def serve(
    site: Site, listening: ListenOptions, listener: socket.socket, until_idle: float | None
) -> None:
    console = Console(site, is_on_demand=bool(until_idle))
    front = build_app(site, console)
    server = listening.server_for(front)

    def stop_when_idle(seconds: float) -> None:
        while site.home.state.exists() and (
            console.tasks.running or (front.idle_for < seconds and not was_replaced())
        ):
            time.sleep(1)
        server.should_exit = True

    if until_idle:
        threading.Thread(target=stop_when_idle, args=(until_idle,), daemon=True).start()
    server.run([listener])
