"""The owner's session in a browser, and the token that its forms carry."""

import secrets
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.responses import Response

from fleet_memory.core.ids import digest
from fleet_memory.policy.grants import SESSION_SECONDS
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
