"""The SDK's OAuth server over our grants, and the page on which the owner consents.

The SDK checks PKCE and redirect addresses.
"""

import re
import secrets
from typing import NamedTuple

from mcp.server.auth import routes as sdk_routes
from mcp.server.auth.handlers.metadata import MetadataHandler
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
    construct_redirect_uri,
)
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken
from pydantic import AnyHttpUrl
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fleet_memory.core import clock
from fleet_memory.core.ids import new_id
from fleet_memory.core.names import slug
from fleet_memory.core.permissions import Access
from fleet_memory.core.text import printable, shorten
from fleet_memory.policy.grants import Grant, GrantKind, Grants, SecretUse
from fleet_memory.web import tools
from fleet_memory.web.console.templates import HEADERS, POLICY, html_response
from fleet_memory.web.site import Site, is_loopback

CONSENT_PATH = "/consent"
SCOPES = ["read", "write", "conversations"]
_ACCESS_SECONDS, _REFRESH_SECONDS = clock.HOUR, 90 * clock.DAY
_CONSENT_SECONDS, _CODE_SECONDS = 15 * clock.MINUTE, clock.MINUTE
_MOST_WAITING = 200
"""The most pending requests, and clients without a grant, to keep: anyone may create those."""
_LONGEST_REGISTRATION = 8_000
_RUN_BY_BROWSERS = ("javascript", "data", "vbscript", "file", "blob")
# Browsers hold the redirect to the client against `form-action`.
_HEADERS = HEADERS | {"Content-Security-Policy": POLICY}


class Asked(NamedTuple):
    client: Client
    params: AuthorizationParams
    expires: float


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, site: Site) -> None:
        self._site = site
        self._asked: dict[str, Asked] = {}
        self._codes: dict[str, AuthorizationCode] = {}

    async def get_client(self, client_id: str) -> Client | None:
        saved = await self._site.with_grants(lambda grants: grants.oauth_client(client_id))
        return Client.model_validate_json(saved) if saved else None

    async def register_client(self, client_info: Client) -> None:
        for uri in client_info.redirect_uris or ():
            is_plain = uri.scheme == "http" and not is_loopback((uri.host or "").strip("[]"))
            if is_plain or uri.scheme in _RUN_BY_BROWSERS:
                raise RegistrationError("invalid_redirect_uri", "Use https, or http on loopback.")
        # Every client is public, since a client's secret would have to be stored as it is.
        client_info.token_endpoint_auth_method, client_info.client_secret = "none", None
        client_info.client_secret_expires_at, client_info.scope = None, " ".join(SCOPES)
        record = client_info.model_dump_json()
        if len(record) > _LONGEST_REGISTRATION:
            raise RegistrationError("invalid_client_metadata", "It is too long.")
        about = (client_info.client_id, record, _MOST_WAITING)
        await self._site.with_grants(lambda grants: grants.register_oauth_client(*about))

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        ours = (self._site.url, self._site.url + tools.PATH)
        if params.resource and params.resource.rstrip("/") not in ours:
            raise AuthorizeError("invalid_target", f"The resource here is {ours[1]}.")
        if len(self._asked) >= _MOST_WAITING:
            del self._asked[next(iter(self._asked))]
        request_id = secrets.token_urlsafe(24)
        self._asked[request_id] = Asked(client, params, clock.now() + _CONSENT_SECONDS)
        return f"{self._site.url}{CONSENT_PATH}?request={request_id}"

    def pending_request(self, request_id: str) -> Asked | None:
        found = self._asked.get(request_id)
        return found if found and found.expires > clock.now() else None

    def decide(self, request_id: str, scopes: list[str]) -> str | None:
        """Apply the owner's consent. Return the authorization code; None if nothing is granted."""
        asked = self._asked.pop(request_id, None)
        if not (asked and scopes):
            return None
        code = AuthorizationCode(
            code=secrets.token_urlsafe(32),
            scopes=scopes,
            expires_at=clock.now() + _CODE_SECONDS,
            client_id=asked.client.client_id,
            **asked.params.model_dump(exclude={"state", "scopes"}),
        )
        self._codes[code.code] = code
        return code.code

    async def load_authorization_code(
        self, client: Client, authorization_code: str
    ) -> AuthorizationCode | None:
        return self._codes.pop(authorization_code, None)

    async def exchange_authorization_code(
        self, client: Client, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        scopes = authorization_code.scopes
        plain = re.sub(r"[^\w-]", "", slug(client.client_name or "client")).strip("-")
        name = f"{plain[:30] or 'client'}-{new_id()[:6]}"
        access = Access.WRITE if "write" in scopes else Access.READ
        about = (GrantKind.OAUTH, name, access, "conversations" in scopes, client.client_id)
        return await self._site.with_grants(lambda grants: _tokens(grants, grants.create(*about)))

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        if (grant := await self._holder(refresh_token, SecretUse.REFRESH)) is None:
            return None
        return RefreshToken(token=refresh_token, client_id=grant.client, scopes=_scopes(grant))

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        def rotate(grants: Grants) -> OAuthToken | None:
            with grants.transaction():
                grant = grants.holder(refresh_token.token, SecretUse.REFRESH)
                return _tokens(grants, grant) if grant else None

        if tokens := await self._site.with_grants(rotate):
            return tokens
        raise TokenError("invalid_grant", "It was used or revoked.")

    async def load_access_token(self, token: str) -> AccessToken | None:
        grant = await self._holder(token, SecretUse.BEARER)
        if grant is None or grant.kind is not GrantKind.OAUTH:
            return None
        return AccessToken(token=token, client_id=grant.client, scopes=_scopes(grant))

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        use = SecretUse.BEARER if isinstance(token, AccessToken) else SecretUse.REFRESH
        if grant := await self._holder(token.token, use):
            await self._site.with_grants(lambda grants: grants.revoke(grant))

    async def _holder(self, secret: str, use: SecretUse) -> Grant | None:
        return await self._site.with_grants(lambda grants: grants.holder(secret, use))


def _issuer_of(site: Site) -> str:
    """Return our address just as the metadata spells it, since a client compares the two."""
    return str(AnyHttpUrl(site.url))


def oauth_routes(site: Site) -> list[Route]:
    """Return the routes, with the issuer named in every redirect to a client (RFC 9207)."""
    provider, issuer = Provider(site), AnyHttpUrl(site.url)
    registration = ClientRegistrationOptions(enabled=True, default_scopes=SCOPES)
    options = (issuer, None, registration, RevocationOptions(enabled=True))
    metadata = sdk_routes.build_metadata(*options)
    metadata.authorization_response_iss_parameter_supported = True
    routes = [*sdk_routes.create_auth_routes(provider, *options), _consent_route(site, provider)]
    for route in routes:
        if route.path == sdk_routes.AUTHORIZATION_PATH:
            route.app = _with_issuer_in_redirects(site, route.app)
        elif route.path.startswith("/.well-known/"):
            handler = MetadataHandler(metadata).handle
            route.app = sdk_routes.cors_middleware(handler, ["GET", "OPTIONS"])
        if route.path != "/revoke":
            route.app = _only_with_outside_access(site, route.app)
    resource = AnyHttpUrl(site.url + tools.PATH)
    about = (resource, [issuer], SCOPES, "fleet-memory")
    return routes + sdk_routes.create_protected_resource_routes(*about)


def _only_with_outside_access(site: Site, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        await tools.require_outside_access(site)
        await app(scope, receive, send)

    return guarded


def _with_issuer_in_redirects(site: Site, app: ASGIApp) -> ASGIApp:
    async def authorize(scope: Scope, receive: Receive, send: Send) -> None:
        async def amended(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                target = headers.get("location")
                if target and not target.startswith(site.url + CONSENT_PATH):
                    headers["location"] = construct_redirect_uri(target, iss=_issuer_of(site))
            await send(message)

        await app(scope, receive, amended)

    return authorize


def _scopes(grant: Grant) -> list[str]:
    granted = (True, grant.access is Access.WRITE, grant.conversations)
    return [scope for scope, is_granted in zip(SCOPES, granted, strict=True) if is_granted]


def _tokens(grants: Grants, grant: Grant) -> OAuthToken:
    return OAuthToken(
        access_token=grants.issue(grant.id, SecretUse.BEARER, _ACCESS_SECONDS),
        refresh_token=grants.issue(grant.id, SecretUse.REFRESH, _REFRESH_SECONDS),
        expires_in=_ACCESS_SECONDS,
        scope=" ".join(_scopes(grant)),
    )


def _consent_route(site: Site, provider: Provider) -> Route:
    async def consent(request: Request) -> Response:
        request_id = request.query_params.get("request", "")
        if (asked := provider.pending_request(request_id)) is None:
            raise HTTPException(404, "This request has expired. Connect again from the agent.")
        if request.method != "POST":
            return _consent_page(asked)
        async with request.form(max_files=0) as form:
            given = {key: str(value) for key, value in form.items()}
        scopes = []
        if given.get("decision") == "allow":
            if given.get("access") not in ("read", "write"):
                return _consent_page(asked, "Choose what it may do.", 400)
            code = given.get("code", "").strip()
            if not await site.with_grants(lambda grants: grants.spend(code, SecretUse.SIGN_IN)):
                return _consent_page(asked, "That sign-in code is wrong, used or expired.", 403)
            scopes = sorted({"read", given["access"], *({"conversations"} & given.keys())})
        granted = provider.decide(request_id, scopes)
        outcome = {"code": granted} if granted else {"error": "access_denied"}
        target, state = str(asked.params.redirect_uri), asked.params.state
        back = construct_redirect_uri(target, state=state, iss=_issuer_of(site), **outcome)
        return RedirectResponse(back, 303, _HEADERS)

    return Route(CONSENT_PATH, consent, methods=["GET", "POST"])


def _consent_page(asked: Asked, problem: str = "", status: int = 200) -> Response:
    name = printable(shorten(asked.client.client_name or "An unnamed client", 80))
    values = {"client": name, "redirect": str(asked.params.redirect_uri), "problem": problem}
    return html_response("consent", values, status, _HEADERS)
