from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fleet_memory.cli.invocation import Invocation, command

app = typer.Typer()

PORT = 8787
SERVED_AT = "served_at"


@command(app, "serve")
def serve(
    call: Invocation,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = PORT,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[str | None, typer.Option(help="The https address that callers use.")] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="A proxy in front provides TLS.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="Another name that callers reach it by.")
    ] = None,
) -> None:
    """Serve the memory tools at /mcp and the hub for your devices, until stopped.

    Example: fleet-memory serve --port 8787
    """
    from fleet_memory.web import server  # the SDK takes a second to import
    from fleet_memory.web.site import Site

    listening = server.Listening(host, port, url, tls_cert, tls_key, behind_proxy)
    listener, address = listening.open()
    with listener:
        with call.runtime() as runtime:
            runtime.store.db.put(SERVED_AT, address)
            access = runtime.settings.outside_access
        result = {"url": address, "port": listener.getsockname()[1], "outside_access": access}
        call.result(result, [f"Serving at {address}. Outside access, at /mcp, is {access}."])
        sys.stdout.flush()
        server.serve(
            Site(call.home, dict(os.environ), address, allow_host or ()), listening, listener
        )
