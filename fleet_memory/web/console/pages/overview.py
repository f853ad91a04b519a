"""The first page: whether memory works, whether it has helped, and what needs the owner."""

import itertools

from fleet_memory.app.benefit import count_benefit
from fleet_memory.app.health import Health, check_health
from fleet_memory.app.learning import history_to_offer
from fleet_memory.app.review_kinds import KINDS
from fleet_memory.mcp.cost import fixed_tokens
from fleet_memory.web.console.outcomes import Outcome, Render
from fleet_memory.web.console.pages.review import inbox_of
from fleet_memory.web.console.pages.settings import STATUS
from fleet_memory.web.console.query_cache import CachedQuery, CachedResult
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
_HEALTH = CachedQuery(check_health, seconds=5, quick=1.0)
_BENEFIT = CachedQuery(count_benefit, seconds=10)
_HISTORY = CachedQuery(history_to_offer, seconds=60)
_ITEMS, _EACH_KIND = 5, 2
_IN_REVIEW = ("held", "corrections", "tidy", "conflict", "sync_conflict")
"""The kinds of notice that only point to Review."""


def health_of(request: Request, waits: bool = True) -> CachedResult[Health]:
    """Return the latest check. The first is always waited for, so no page says "On" unchecked."""
    found = request.cached(_HEALTH, waits)
    return found if found.value or waits else request.cached(_HEALTH)


@routes.page("/")
def overview(request: Request) -> Outcome:
    health, status, (inbox, queries) = health_of(request), request.cached(STATUS), inbox_of(request)
    entries = ((kind, id_) for kind in KINDS for id_ in inbox.ids(kind)[:_EACH_KIND])
    items = filter(None, itertools.starmap(inbox.get, entries))
    told = status.value.health.faults if status.value else []
    attention = status.value.attention if status.value else []
    values = {
        "health": health,
        "benefit": request.cached(_BENEFIT),
        "fixed_tokens": fixed_tokens(),
        "history": request.cached(_HISTORY).value,
        "tasks": request.console.tasks.running,
        "kinds": KINDS,
        "counts": inbox.counts(),
        "items": list(itertools.islice(items, _ITEMS)),
        "notices": [each for each in attention if each not in told and each.kind not in _IN_REVIEW],
        "queries": [status, *queries],
    }
    return Render("overview", values)
