"""Where and how a server of ours listens, and the rules on TLS."""

import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from fleet_memory.core.errors import InvalidInput, describe
from fleet_memory.platform.programs import allow_open_files
from fleet_memory.web.presence import LOOPBACK_NAMES, check_site_url
from fleet_memory.web.site import is_loopback

_KEEP_ALIVE_SECONDS = 620
"""A balancer must be the one to close an idle connection, or its next request may be lost.

Most do so after a minute or two, and Google Cloud's after ten.
"""
_OPEN_FILES = 10_240
"""Each connection that a balancer keeps is one, and a process often starts with 256 or 1,024."""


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
            advice = "Give another --port or --host."
            raise InvalidInput(f"Cannot listen there: {describe(error)}. {advice}") from None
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
            check_site_url(self.url)
        elif self.host not in LOOPBACK_NAMES:
            raise InvalidInput("Give the address that callers use, with --url https://...")
        try:
            if self.certificate:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            cause = describe(error)
            raise InvalidInput(f"The certificate or its key is unusable: {cause}") from None

    def server_for(self, app: ASGIApp) -> uvicorn.Server:
        allow_open_files(_OPEN_FILES)
        config = uvicorn.Config(
            app,
            ssl_certfile=self.certificate,
            ssl_keyfile=self.key,
            log_level="warning",
            ws="none",
            proxy_headers=self.is_behind_a_proxy,
            server_header=False,
            # No limit_concurrency, which counts idle connections. RequestGuard counts requests.
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        return uvicorn.Server(config)
