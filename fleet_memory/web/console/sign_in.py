"""Turning a one-time code into a session, and ending sessions."""

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from fleet_memory.app.serving import console_path
from fleet_memory.policy.grants import SecretUse
from fleet_memory.web.console.pages import page_at
from fleet_memory.web.console.templates import HEADERS, html_response
from fleet_memory.web.security import FORM_TOKEN, OwnerSession, set_cookie
from fleet_memory.web.site import Site


def page(problem: str = "", status: int = 200, then: str = "") -> Response:
    return html_response("sign_in", {"problem": problem, "then": then}, status)


def routes(site: Site) -> list[Route]:
    async def sign_in(request: Request) -> Response:
        given = QueryParams(await request.body()) or request.query_params
        # A program that previews links must not use one up by asking for its headers.
        code = "" if request.method == "HEAD" else given.get("code", "").strip()
        secret, then = None, given.get("then", "").removesuffix("?")
        if code:
            secret = await site.with_grants(lambda grants: grants.start_session(code))
        if not (secret or request.scope["owner"]):
            return page("That code is wrong, used or expired.", 403, then) if code else page()
        path = await site.with_runtime(console_path)
        response = RedirectResponse(path + (then if page_at(then) else "/"), 303, HEADERS)
        if secret:
            set_cookie(site, response, OwnerSession(secret), path)
        return response

    async def sign_out(request: Request) -> Response:
        session, given = request.scope["owner"], QueryParams(await request.body())
        if not (session and session.matches_form_token(given.get(FORM_TOKEN, ""))):
            return page(status=403 if session else 401)
        await site.with_grants(lambda grants: grants.spend(session.secret, SecretUse.SESSION))
        if "everywhere" in given:
            await site.with_grants(lambda grants: grants.end_sessions())
        response = RedirectResponse("/sign-in", 303, HEADERS)
        set_cookie(site, response, None, await site.with_runtime(console_path))
        return response

    return [
        Route("/sign-in", sign_in, methods=["GET", "POST"]),
        Route("/sign-out", sign_out, methods=["POST"]),
    ]
