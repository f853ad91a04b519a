"""Review's page, and the inbox that the count beside its link comes from too."""

from typing import Any

from fleet_memory.app.conflicts import resolved_conflicts, undo_resolution
from fleet_memory.app.review import Inbox
from fleet_memory.app.review_kinds import KINDS, Found
from fleet_memory.core.errors import NotFound, Outdated
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render
from fleet_memory.web.console.query_cache import CachedQuery, CachedResult
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
_EACH_PAGE = 10


def inbox_of(request: Request, waits: bool = True) -> tuple[Inbox, list[CachedResult[Any]]]:
    """Return the inbox and its slow kinds' queries. Without `waits`, those may be old."""
    slow = {name: CachedQuery(k.search, k.seconds) for name, k in KINDS.items() if k.seconds}
    queries = {name: request.cached(query, waits) for name, query in slow.items()}
    searched = {name: query.value or Found({}) for name, query in queries.items()}
    return Inbox(request.runtime, searched), list(queries.values())


@routes.page("/review")
def review(request: Request) -> Outcome:
    request.note_listing("/review")
    inbox, queries = inbox_of(request)
    kinds = [request["kind"]] if request["kind"] in KINDS else list(KINDS)
    entries = [(kind, id_) for kind in kinds for id_ in inbox.ids(kind)]
    listed = request.paged(entries, size=_EACH_PAGE)
    values = {
        "kinds": KINDS,
        "counts": inbox.counts(),
        "listed": listed,
        "items": list(filter(None, (inbox.get(*entry) for entry in listed.items))),
        "queries": queries,
        "unchecked": inbox.unchecked(kinds),
    }
    return Render("review", values)


@routes.action("/review/{kind}/{id}")
def decide(request: Request) -> Outcome:
    if (item := inbox_of(request)[0].get(request["kind"], request["id"])) is None:
        raise NotFound("That is no longer waiting.")
    if item.fingerprint != request["seen"]:
        raise Outdated("That has changed since it was shown. Look at it again.")

    def work(runtime: Runtime, _: Progress | None) -> Redirect:
        is_outdated = bool(item.proposal and item.proposal.is_outdated)  # the page has said so
        Inbox(runtime).decide(item, request["decision"], overwrite=is_outdated)
        choice = item.choices[request["decision"]]
        undo = f"/memories/{choice.trashes}/restore" if choice.trashes else ""
        return request.back(Flash(choice.done, undo))

    is_slow = KINDS[item.kind].seconds
    return request.start("Carrying that out", work) if is_slow else work(request.runtime, None)


@routes.page("/review/resolved")
def resolved(request: Request) -> Outcome:
    listed = request.paged(resolved_conflicts(request.runtime), size=_EACH_PAGE)
    return Render("resolved", {"listed": listed})


@routes.action("/review/resolved/{id}")
def revert(request: Request) -> Outcome:
    other = undo_resolution(request.runtime, request["id"])
    return request.back(f"This device's text is back, and the other one's is in {other.name}.")


@routes.action("/review/tidy")
def run_tidy_up(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        result = Inbox(runtime).tidy_up()
        made = f"{counted(len(result.suggested), 'new suggestion')}. {result.stopped}"
        return Redirect("/review?kind=tidy", made.strip())

    return request.start("Asking the model for suggestions", work)
