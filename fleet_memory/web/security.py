"""The checks on every request: Host and Origin, rate and size limits, and authentication."""

from __future__ import annotations

import time
from collections import Counter
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleet_memory.app.serving import grants_of
from fleet_memory.policy.grants import Grant
from fleet_memory.runtime import Runtime
from fleet_memory.sync.remotes import hub
from fleet_memory.web.console_path import SecretPathMiddleware
from fleet_memory.web.owner import find_session
from fleet_memory.web.site import Site

LARGEST_REQUEST = 2 * 1024 * 1024
LARGEST_PUSH = 256 * 1024 * 1024
EACH_MINUTE, EACH_MINUTE_UNKNOWN = 1_200, 120


class SecurityMiddleware:
    """Middleware that checks each request and identifies its caller.

    It puts the caller's grant in `scope["auth"]` and the owner's session in `scope["owner"]`;
    either may be None. Each route says which it needs.
    """

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = SecretPathMiddleware(app)
        self._site = site
        self._minute = 0.0
        self._requests: Counter[str] = Counter()
        self._last_used = time.monotonic()

    @property
    def idle_for(self) -> float:
        """Return the seconds since the last authenticated request."""
        return time.monotonic() - self._last_used

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            self._check_host_and_origin(headers)
            grant = scope["auth"] = await self._grant(headers)
            owner = scope["owner"] = await find_session(self._site, headers)
            self._count(grant.id if grant else owner and owner.form_token, scope)
            is_push = grant and scope["path"].startswith(f"{hub.PATH}/")
            receive = _limited(receive, headers, LARGEST_PUSH if is_push else LARGEST_REQUEST)
        except HTTPException as error:
            refusal = PlainTextResponse(error.detail, error.status_code, error.headers)
            return await refusal(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_host_and_origin(self, headers: Headers) -> None:
        """Refuse an unknown Host (DNS rebinding) and an Origin of another site."""
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            is_ours = urlsplit(f"//{host}").hostname in self._site.hosts
        except ValueError:
            is_ours = False
        if not is_ours:
            raise HTTPException(421, "Unknown host. `serve --url` or `--allow-host` names it.")
        if origin not in (None, self._site.url, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Pages of other sites may not call this server.")

    async def _grant(self, headers: Headers) -> Grant | None:
        scheme, _, secret = headers.get("authorization", "").partition(" ")

        def holder(runtime: Runtime) -> Grant | None:
            if grant := grants_of(runtime).holder(secret.strip()):
                grants_of(runtime).note_use(grant)
            return grant

        return await self._site.with_runtime(holder) if scheme.lower() == "bearer" else None

    def _count(self, known: str | None, scope: Scope) -> None:
        """Count a request, and refuse it with 429 if its caller is over the rate limit.

        Anonymous callers are counted apart, so that they cannot use up a known caller's share.
        """
        if time.monotonic() - self._minute > 60:
            self._minute = time.monotonic()
            self._requests.clear()
        if known:
            self._last_used = time.monotonic()
        principal = known or (scope.get("client") or [""])[0]
        self._requests[principal] += 1
        if self._requests[principal] > (EACH_MINUTE if known else EACH_MINUTE_UNKNOWN):
            raise HTTPException(429, "Too many requests. Wait a minute.", {"Retry-After": "60"})


def _limited(receive: Receive, headers: Headers, most: int) -> Receive:
    too_large = HTTPException(413, f"A request has at most {most // 1024**2} MiB.")
    if int(headers.get("content-length", 0)) > most:
        raise too_large
    seen = 0

    async def counting() -> Message:
        nonlocal seen
        message = await receive()
        if (seen := seen + len(message.get("body", b""))) > most:
            raise too_large
        return message

    return counting
