"""Who makes a request to `serve`: the owner's session and form token, and the middleware."""

import re
import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleet_memory.app.devices import HUB_PATH
from fleet_memory.core.ids import digest
from fleet_memory.policy.grants import SESSION_SECONDS
from fleet_memory.web.guard import RequestGuard, bearer_secret
from fleet_memory.web.site import Site

FORM_TOKEN = "form_token"


class OwnerSession(NamedTuple):
    secret: str

    @property
    def form_token(self) -> str:
        """Return the CSRF token. Another site can have the cookie sent, but cannot know this."""
        return digest(f"form {self.secret}")

    def matches_form_token(self, form_token: str) -> bool:
        return secrets.compare_digest(digest(form_token), digest(self.form_token))


async def find_session(site: Site, headers: Headers) -> OwnerSession | None:
    secret = cookie_parser(headers.get("cookie", "")).get(_cookie_name(site))
    if not secret:
        return None
    is_valid = await site.with_grants(lambda grants: grants.is_session(secret))
    return OwnerSession(secret) if is_valid else None


def set_cookie(site: Site, response: Response, session: OwnerSession | None, path: str) -> None:
    # Lax, since the owner may follow a link here from another site. No GET changes a thing.
    response.set_cookie(
        _cookie_name(site),
        session.secret if session else "",
        max_age=SESSION_SECONDS if session else 0,
        path=path,
        secure=_is_secure(site),
        httponly=True,
        samesite="lax",
    )


def _is_secure(site: Site) -> bool:
    return urlsplit(site.url).scheme == "https"


def _cookie_name(site: Site) -> str:
    """Return a cookie name unique to this home, since cookies are shared across ports."""
    return f"{'__Secure-' * _is_secure(site)}fleet-memory-{digest(str(site.home.root))[:8]}"


_PREFIX = re.compile(r"/s/[0-9a-f]{32}(?=/|$)")
# A user's text cannot match, since its quotes are escaped.
_OWN_ADDRESS = re.compile(rb'( (?:href|src|action|formaction|data-address)=")(?=/(?!/))')


class SecurityMiddleware(RequestGuard):
    """Middleware that checks each request and identifies its caller.

    It puts the caller's grant in `scope["auth"]` and the owner's session in `scope["owner"]`;
    either may be None. Each route says which it needs.
    """

    def __init__(self, app: ASGIApp, site: Site) -> None:
        super().__init__(SecretPathMiddleware(app), site.url, site.hosts)
        self._site = site

    async def identify(self, scope: Scope, headers: Headers) -> str | None:
        secret = bearer_secret(headers)
        grant = await self._site.with_grants(lambda grants: grants.use(secret)) if secret else None
        scope["auth"] = grant
        owner = scope["owner"] = await find_session(self._site, headers)
        return grant.id if grant else owner.form_token if owner else None

    def is_a_push(self, scope: Scope) -> bool:
        return bool(scope["auth"] and scope["path"].startswith(f"{HUB_PATH}/"))


class SecretPathMiddleware:
    """Middleware that strips the secret path from requests and adds it to our URLs in responses.

    So no page needs to know of it. A browser sends a host's cookies to every port of it, but only
    with the cookie's own path. The session's cookie therefore has a path that no other server on
    this machine can guess.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (found := _PREFIX.match(scope.get("path", ""))) is None:
            return await self._app(scope, receive, send)
        prefix = found[0]
        scope = {**scope, "path": scope["path"].removeprefix(prefix) or "/"}
        held: list[Message] = []

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if re.match("/(?!/|s/)", headers.get("location", "")):
                    headers["location"] = prefix + headers["location"]
                if headers.get("content-type", "").startswith("text/html"):
                    return held.append(message)
            elif held:  # a page comes in one piece
                message["body"] = _OWN_ADDRESS.sub(rb"\1" + prefix.encode(), message["body"])
                MutableHeaders(scope=held[0])["content-length"] = str(len(message["body"]))
                await send(held.pop())
            return await send(message)

        return await self._app(scope, receive, send_with_prefix)
