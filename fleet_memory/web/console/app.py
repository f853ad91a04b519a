"""From a request to the page or action that answers it, for the signed-in owner alone."""

from __future__ import annotations

from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from fleet_memory.core import clock
from fleet_memory.core.errors import NotFound, Outdated, StaleRevision, describe
from fleet_memory.core.ids import digest
from fleet_memory.core.worker_link import worker_is_running
from fleet_memory.runtime import Runtime
from fleet_memory.store.reconcile import reconcile
from fleet_memory.switch import recovery
from fleet_memory.switch.machine import FAILURES
from fleet_memory.switch.status import overall_phase
from fleet_memory.web.console import signing_in
from fleet_memory.web.console.outcomes import Go, Notice, Outcome, Posted, Refused, Show
from fleet_memory.web.console.pages import ACTIONS, PAGES, page_at
from fleet_memory.web.console.places import from_home
from fleet_memory.web.console.rendering import ASSETS, HEADERS, asset_response, html_response
from fleet_memory.web.console.stamp import archive_stamp
from fleet_memory.web.console.surveys import Survey
from fleet_memory.web.console.visit import Console, Handler, Visit
from fleet_memory.web.owner import FORM_TOKEN, Session

BY_SCRIPT = "x-console"
"""The header of the page's own script, which refreshes it and sends its drafts."""
_WAITING = "SELECT (SELECT count(*) FROM proposals) + (SELECT count(*) FROM held_arrivals)"
_UNWATCHED_SECONDS = 15
"""How soon a page shows what no stamp covers, such as an agent's own notes."""
_HAND_EDITS = Survey(lambda runtime: reconcile(runtime.store), seconds=3, quick=0.01)


def console_routes(console: Console) -> list[Route]:
    async def answer(handler: Handler | None, request: Request) -> Response:
        session: Session | None = request.scope["owner"]
        if session is None:
            return signing_in.page(status=401, then=f"{request.url.path}?{request.url.query}")
        is_an_action = request.method == "POST"
        given = QueryParams(await request.body()) if is_an_action else request.query_params
        if is_an_action and not session.has_sent(given.get(FORM_TOKEN, "")):
            cause = "That form was not one of this session's. Go back, reload, and try again."
            return html_response("unavailable", {"problem": cause}, 403)
        return await run_in_threadpool(_respond, console, session, handler, request, given)

    def route(path: str, handler: Handler | None, method: str) -> Route:
        return Route(path, partial(answer, handler), methods=[method], name=f"{method} {path}")

    return [
        *(Route(f"/static/{name}", asset_response(name), methods=["GET"]) for name in ASSETS),
        *signing_in.routes(console.site),
        route("/pulse", None, "GET"),
        *(route(path, handler, "GET") for path, handler in PAGES.items()),
        *(route(path, handler, "POST") for path, handler in ACTIONS.items()),
    ]


def not_found(request: Request, error: Exception) -> Response:
    problem = str(getattr(error, "detail", error))
    if "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse(problem, 404)
    problem = "There is no page at this address." if problem == "Not Found" else problem
    return html_response("unavailable", {"problem": problem}, 404)


def _respond(
    console: Console,
    session: Session,
    handler: Handler | None,
    request: Request,
    given: QueryParams,
) -> Response:
    """With no handler, the pulse."""
    is_an_action, by_script = request.method == "POST", BY_SCRIPT in request.headers
    console.surveys.keep_up(_HAND_EDITS)
    try:
        with console.runtime() as runtime:
            visit = Visit(console, runtime, session, request.url.path, given, request.path_params)
            visit.is_a_refresh = by_script and not is_an_action
            pulse = _pulse(visit)  # first, so that the page is never older than it says
            if handler is None:
                return PlainTextResponse(pulse, headers=HEADERS)
            outcome = _act(visit, handler) if is_an_action else _look(visit, handler)
            if isinstance(outcome, Go):
                return _redirect(visit, outcome, by_script and is_an_action)
            return _page(visit, outcome, pulse)
    except FAILURES as error:
        return html_response("unavailable", {"problem": describe(error)}, 503)


def _look(visit: Visit, handler: Handler) -> Outcome:
    try:
        return handler(visit)
    except FAILURES as error:
        is_gone = isinstance(error, NotFound)
        values = {"is_gone": is_gone, "cause": describe(error)}
        return Show("problem", values, 404 if is_gone else 422)


def _act(visit: Visit, handler: Handler) -> Outcome:
    try:
        return handler(visit)
    except FAILURES as error:
        return Refused(error, Posted(visit.path, visit.given))
    finally:
        visit.console.surveys.expire()
        recovery.wake_for_sync(visit.store, visit.runtime.machine.env)


def _redirect(visit: Visit, go: Go, by_script: bool) -> Response:
    if go.notice and not visit.is_a_refresh:
        notice = Notice(go.notice) if isinstance(go.notice, str) else go.notice
        visit.console.notices[visit.session] = notice
    address = go.url if page_at(go.url) else "/"
    response = RedirectResponse(address, 303, HEADERS)
    if by_script:  # it would follow a redirect unseen, and use up the notice
        response.status_code = 200
    return response


def _page(visit: Visit, outcome: Show | Refused, pulse: str) -> Response:
    problem, posted, error, is_a_refresh = "", None, None, visit.is_a_refresh
    if isinstance(outcome, Refused):
        error, posted = outcome
        problem = error.cause if isinstance(error, StaleRevision) else describe(error)
        visit, handler = _resolve(visit, posted.form.get("back", "")) or (visit, None)
        again = _look(visit, handler) if handler else None
        shown = (
            again if isinstance(again, Show) else Show("problem", {"is_gone": False, "cause": ""})
        )
        outcome = shown._replace(status=422)

    def typed(action: str, name: str, default: Any = "") -> Any:
        return posted.form.get(name, "") if posted and posted.action == action else default

    values = {
        "visit": visit,
        "here": f"{visit.path}?{visit.given}" if visit.given else visit.path,
        "pulse": pulse,
        "problem": problem,
        "posted": posted,
        "is_outdated": isinstance(error, Outdated),
        "typed": typed,
        "notice": None if is_a_refresh else visit.console.notices.pop(visit.session, None),
    }
    return html_response(
        outcome.template, values | _frame(visit.runtime) | dict(outcome.values), outcome.status
    )


def _frame(runtime: Runtime) -> dict[str, Any]:
    return {
        "phase": overall_phase(runtime),
        "waiting": runtime.store.db.one(_WAITING),
        "short": lambda path: from_home(path, runtime.machine.home),
    }


def _resolve(visit: Visit, address: str) -> tuple[Visit, Handler] | None:
    if (found := page_at(address)) is None:
        return None
    (handler, parts), (path, _, query) = found, address.partition("#")[0].partition("?")
    about = (visit.console, visit.runtime, visit.session)
    return Visit(*about, path, QueryParams(query), parts), handler


def _pulse(visit: Visit) -> str:
    console, stamps = visit.console, (visit.stamp, archive_stamp(visit.store))
    work = (console.surveys.generation, console.tasks.stamp, worker_is_running(console.site.home))
    return digest(repr((stamps, work, clock.now() // _UNWATCHED_SECONDS)))[:16]
