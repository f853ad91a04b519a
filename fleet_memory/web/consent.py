"""The page on which the owner says what an OAuth client may do."""

from __future__ import annotations

from mcp.server.auth.provider import construct_redirect_uri
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from fleet_memory.app.serving import grants_of
from fleet_memory.core.text import printable, shorten
from fleet_memory.policy.grants import SecretUse
from fleet_memory.web.console.templates import HEADERS, POLICY, html_response
from fleet_memory.web.oauth import CONSENT_PATH, Asked, Provider, issuer_of
from fleet_memory.web.site import Site
from fleet_memory.web.tools import require_outside_access

# Browsers hold the redirect to the client against `form-action`.
_HEADERS = HEADERS | {"Content-Security-Policy": POLICY}


def consent_route(site: Site, provider: Provider) -> Route:
    async def consent(request: Request) -> Response:
        await require_outside_access(site)
        request_id = request.query_params.get("request", "")
        if (asked := provider.asked(request_id)) is None:
            raise HTTPException(404, "This request has expired. Connect again from the agent.")
        if request.method != "POST":
            return _page(asked)
        async with request.form(max_files=0) as form:
            given = {key: str(value) for key, value in form.items()}
        scopes = []
        if given.get("decision") == "allow":
            if given.get("access") not in ("read", "write"):
                return _page(asked, "Choose what it may do.", 400)
            code = given.get("code", "").strip()
            if not (
                await site.with_runtime(
                    lambda runtime: grants_of(runtime).spend(code, SecretUse.SIGN_IN)
                )
            ):
                return _page(asked, "That sign-in code is wrong, used or expired.", 403)
            scopes = sorted({"read", given["access"], *({"conversations"} & given.keys())})
        granted = provider.decide(request_id, scopes)
        outcome = {"code": granted} if granted else {"error": "access_denied"}
        back = construct_redirect_uri(
            str(asked.params.redirect_uri), state=asked.params.state, iss=issuer_of(site), **outcome
        )
        return RedirectResponse(back, 303, _HEADERS)

    return Route(CONSENT_PATH, consent, methods=["GET", "POST"])


def _page(asked: Asked, problem: str = "", status: int = 200) -> Response:
    name = printable(shorten(asked.client.client_name or "An unnamed client", 80))
    values = {"client": name, "redirect": str(asked.params.redirect_uri), "problem": problem}
    return html_response("consent", values, status, _HEADERS)
