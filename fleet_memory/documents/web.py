"""Fetching one address, within limits, and never from a public address on to a private one."""

import contextlib
import ipaddress
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import httpx

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import DOCUMENT_BYTES
from fleet_memory.core.text import shorten
from fleet_memory.version import __version__

SECONDS = 30
_REDIRECTS = 5
_WRAPPED_V4 = ipaddress.ip_network("64:ff9b::/96")
_HEADERS = {"User-Agent": f"fleet-memory/{__version__}", "Accept-Encoding": "identity"}


class Fetched(NamedTuple):
    url: str
    data: bytes
    media_type: str
    charset: str | None
    is_public: bool
    """Whether this address, or any address in the redirect chain to it, was public."""


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        wrapped = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _WRAPPED_V4 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or wrapped or parsed
    return parsed.is_global and not parsed.is_multicast


def addresses_of(host: str) -> list[str]:
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InvalidInput(f"The host {shorten(host, 80)} cannot be found.") from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def fetch(address: str, only_public: bool) -> Fetched:
    deadline = time.monotonic() + SECONDS
    try:
        url = httpx.URL(address)
        for _ in range(_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or url.userinfo or not url.host:
                raise InvalidInput("Only http and https addresses with no password are fetched.")
            addresses = addresses_of(url.raw_host.decode())
            if only_public and not all(map(is_public, addresses)):
                message = f"A public address leads to the private {url.host}. Not followed."
                raise InvalidInput(message)
            only_public |= any(map(is_public, addresses))
            allowed = [each for each in addresses if is_public(each) or not only_public]
            response, data = _get(url, allowed, deadline)
            if not response.has_redirect_location:
                media_type = response.headers.get("Content-Type", "").partition(";")[0]
                about = (media_type.strip().lower(), response.charset_encoding, only_public)
                return Fetched(str(url), data, *about)
            url = url.join(response.headers["Location"])
    except httpx.TimeoutException:
        raise InvalidInput(f"It took over {SECONDS} s.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise InvalidInput(f"It cannot be fetched: {shorten(str(error), 200)}") from None
    raise InvalidInput(f"It redirects more than {_REDIRECTS} times.")


def _get(url: httpx.URL, addresses: list[str], deadline: float) -> tuple[httpx.Response, bytes]:
    """GET a URL from the already checked `addresses`, so a second DNS look-up cannot differ."""
    target, headers = url.copy_with(host=addresses[0]), _HEADERS | {"Host": url.netloc.decode()}
    timeout, tls = max(deadline - time.monotonic(), 0.01), {"sni_hostname": url.raw_host.decode()}
    try:
        with (
            _cut_off_at(deadline) as trace,
            httpx.Client(trust_env=False, timeout=timeout, headers=headers) as client,
            client.stream("GET", target, extensions={**tls, "trace": trace}) as response,
        ):
            if not (response.is_success or response.has_redirect_location):
                raise InvalidInput(f"The server said {response.status_code}.")
            data = bytearray()
            for chunk in response.iter_bytes() if response.is_success else ():
                data += chunk
                if len(data) > DOCUMENT_BYTES:
                    raise InvalidInput(f"It has over {DOCUMENT_BYTES:,} bytes.")
            return response, bytes(data)
    except httpx.ConnectError:
        if addresses[1:]:
            return _get(url, addresses[1:], deadline)
        raise


@contextlib.contextmanager
def _cut_off_at(deadline: float) -> Iterator[Callable[[str, dict[str, Any]], None]]:
    """Yield an httpx trace callback that closes the connection at the deadline.

    httpx times each read alone, so a server that drips its answer would never time out.
    """
    with contextlib.ExitStack() as stack:

        def trace(event: str, about: dict[str, Any]) -> None:
            if event == "connection.connect_tcp.complete":
                line = stack.enter_context(about["return_value"].get_extra_info("socket").dup())
                timer = threading.Timer(deadline - time.monotonic(), _hang_up, [line])
                timer.start()
                stack.callback(timer.cancel)

        try:
            yield trace
        finally:
            if time.monotonic() >= deadline:
                raise httpx.ReadTimeout("cut off")


def _hang_up(line: socket.socket) -> None:
    with contextlib.suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
