"""Routing console requests to their pages and actions, for the signed-in owner only."""

import os
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from fleet_memory.app.folders import from_home
from fleet_memory.app.guards import guard_patterns
from fleet_memory.app.history import link_names
from fleet_memory.app.lifecycle import adopt_hand_edits, follow_up
from fleet_memory.app.status import overall_phase
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES, NotFound, Outdated, describe
from fleet_memory.core.ids import digest
from fleet_memory.platform.log import error_for_user
from fleet_memory.platform.worker import worker_is_running
from fleet_memory.web.console import outcomes, sign_in
from fleet_memory.web.console.outcomes import Flash, Outcome, Posted, Redirect, Refused, Render
from fleet_memory.web.console.pages import ACTIONS, PAGES, page_at
from fleet_memory.web.console.pages.overview import health_of
from fleet_memory.web.console.pages.review import inbox_of
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.request import Console, Handler, Request
from fleet_memory.web.console.templates import ASSETS, HEADERS, asset_response, html_response
from fleet_memory.web.security import FORM_TOKEN, OwnerSession

BY_SCRIPT = "x-console"
"""The header that marks requests by the page's script, which refreshes it and sends its drafts."""
_UNWATCHED_SECONDS = 15
"""Seconds until a page shows changes that no stamp detects, such as to an agent's own notes."""
_HAND_EDITS = CachedQuery(adopt_hand_edits, seconds=3, quick=0.01)


def console_routes(console: Console) -> list[Route]:
    async def answer(handler: Handler | None, http: HttpRequest) -> Response:
        session: OwnerSession | None = http.scope["owner"]
        if session is None:
            return sign_in.page(status=401, then=f"{http.url.path}?{http.url.query}")
        is_an_action = http.method == "POST"
        given = QueryParams(await http.body()) if is_an_action else http.query_params
        if is_an_action and not session.matches_form_token(given.get(FORM_TOKEN, "")):
            cause = "That form was not one of this session's. Go back, reload, and try again."
            return html_response("unavailable", {"problem": cause}, 403)
        return await run_in_threadpool(_respond, console, handler, http, given)

    def route(path: str, handler: Handler | None, method: str) -> Route:
        return Route(path, partial(answer, handler), methods=[method], name=f"{method} {path}")

    return [
        *(Route(f"/static/{name}", asset_response(name), methods=["GET"]) for name in ASSETS),
        *sign_in.routes(console.site),
        route("/pulse", None, "GET"),
        *(route(path, handler, "GET") for path, handler in PAGES.items()),
        *(route(path, handler, "POST") for path, handler in ACTIONS.items()),
    ]


def not_found(http: HttpRequest, error: Exception) -> Response:
    problem = str(getattr(error, "detail", error))
    if "text/html" not in http.headers.get("accept", ""):
        return PlainTextResponse(problem, 404)
    problem = "There is no page at this address." if problem == "Not Found" else problem
    return html_response("unavailable", {"problem": problem}, 404)


def _respond(
    console: Console, handler: Handler | None, http: HttpRequest, given: QueryParams
) -> Response:
    """Run the handler and return its response. With no handler, return the pulse (change token)."""
    session: OwnerSession = http.scope["owner"]
    is_an_action, by_script = http.method == "POST", BY_SCRIPT in http.headers
    console.queries.refresh_if_stale(_HAND_EDITS)
    try:
        with console.runtime() as runtime:
            request = Request(console, runtime, session, http.url.path, given, http.path_params)
            request.is_a_refresh = by_script and not is_an_action
            pulse = _pulse(request)  # first, so that the page is never older than it says
            if handler is None:
                return PlainTextResponse(pulse, headers=HEADERS)
            outcome = _run_action(request, handler) if is_an_action else _run_page(request, handler)
            if isinstance(outcome, Redirect):
                return _redirect(request, outcome, by_script and is_an_action)
            return _page(request, outcome, pulse)
    except Exception as error:
        problem = describe(error_for_user(console.site.home, "console", error))
        status = 503 if isinstance(error, FAILURES) else 500
        return html_response("unavailable", {"problem": problem}, status)


def _run_page(request: Request, handler: Handler) -> Outcome:
    try:
        return handler(request)
    except FAILURES as error:
        is_gone = isinstance(error, NotFound)
        values = {"is_gone": is_gone, "cause": describe(error)}
        return Render("problem", values, 404 if is_gone else 422)


def _run_action(request: Request, handler: Handler) -> Outcome:
    try:
        return handler(request)
    except FAILURES as error:
        return Refused(error, Posted(request.path, request.given))
    finally:
        request.console.queries.expire()
        follow_up(request.runtime)


def _redirect(request: Request, go: Redirect, by_script: bool) -> Response:
    if go.notice and not request.is_a_refresh:
        notice = Flash(go.notice) if isinstance(go.notice, str) else go.notice
        request.console.notices[request.session] = notice
    address = go.url if page_at(go.url) else "/"
    response = RedirectResponse(address, 303, HEADERS)
    if by_script:  # it would follow a redirect unseen, and use up the notice
        response.status_code = 200
    return response


def _page(request: Request, outcome: Render | Refused, pulse: str) -> Response:
    refused, is_a_refresh = outcome if isinstance(outcome, Refused) else None, request.is_a_refresh
    if isinstance(outcome, Refused):
        back = outcome.posted.form.get("back", "")
        request, handler = _resolve(request, back) or (request, None)
        again = _run_page(request, handler) if handler else None
        nowhere = Render("problem", {"is_gone": False, "cause": ""})
        outcome = (again if isinstance(again, Render) else nowhere)._replace(status=422)
    notice = None if is_a_refresh else request.console.notices.pop(request.session, None)
    refusal = outcomes.Refusal(refused)
    values = {
        "request": request,
        "here": f"{request.path}?{request.given}" if request.given else request.path,
        "pulse": pulse,
        "refusal": refusal,
        "typed": refusal.typed,
        "is_outdated": bool(refused and isinstance(refused.error, Outdated)),
        "notice": notice,
    }
    values |= _frame(request) | dict(outcome.values)
    return html_response(outcome.template, values, outcome.status)


def _frame(request: Request) -> dict[str, Any]:
    runtime = request.runtime
    return {
        "phase": overall_phase(runtime),
        "health": health_of(request, waits=False),
        "guarded": guard_patterns(runtime),
        "waiting": sum(inbox_of(request, waits=False)[0].counts().values()),
        "short": lambda path: from_home(path, runtime.machine.home),
        "short_paths": lambda text: text.replace(f"{runtime.machine.home}{os.sep}", f"~{os.sep}"),
        "link_names": partial(link_names, runtime),
    }


def _resolve(request: Request, address: str) -> tuple[Request, Handler] | None:
    if (found := page_at(address)) is None:
        return None
    (handler, parts), (path, _, query) = found, address.partition("#")[0].partition("?")
    about = (request.console, request.runtime, request.session)
    return Request(*about, path, QueryParams(query), parts), handler


def _pulse(request: Request) -> str:
    console, stamps = request.console, request.stamps
    work = (console.queries.generation, console.tasks.stamp, worker_is_running(console.site.home))
    return digest(repr((stamps, work, clock.now() // _UNWATCHED_SECONDS)))[:16]
