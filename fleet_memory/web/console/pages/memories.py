"""Listing, searching and narrowing memories, and the lists of guards and of the trash."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from fleet_memory.app import browse
from fleet_memory.app.folders import scope_name
from fleet_memory.app.guards import list_guards
from fleet_memory.app.history import missing_memories
from fleet_memory.app.memories import memories_here
from fleet_memory.core.memory import Scope
from fleet_memory.core.paging import Paged
from fleet_memory.core.records import TRASH_DAYS, Facet, State
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
ONE_PAGE = "page"
"""What stands for the fingerprint of a list that is shown whole."""
_GROUPS = 24
_SHOWN_WITHHELD = 5


class Group(NamedTuple):
    label: str
    memories: int
    url: str


@routes.page("/memories")
def memories(request: Request) -> Outcome:
    runtime, text = request.runtime, request["q"].strip()
    request.note_listing("/memories")
    wanted = wanted_facets(request)
    grouping = _grouping(request, wanted)
    page = request.number("page", 1)
    listed, found, incomplete_reason = browse.browse(runtime, text, wanted, grouping, page)
    counts = request.paged(found, "groups", _GROUPS)
    kept = {"q": text} | {str(facet): value for facet, value in wanted.items()}
    label = partial(browse.facet_label, runtime)
    groups = [
        Group(label(grouping, value), count, url("/memories", kept | {grouping: value}))
        for value, count in counts.items
    ]
    steps = list(wanted.items())
    values = {
        "text": text,
        "listed": listed,
        "fingerprint": _fingerprint(request, listed, wanted, State.LIVE),
        "is_cut": text and len(listed.items) == browse.BEST,
        "incomplete_reason": incomplete_reason,
        "facets": list(Facet),
        "grouping": grouping,
        "groups": Paged(groups, *counts[1:]),
        "kept": kept,
        "trail": [
            (facet, label(facet, value), url("/memories", dict(steps[:depth]), q=text))
            for depth, (facet, value) in enumerate(steps, 1)
        ],
        "withheld": browse.records_in(runtime, State.WITHHELD).items[:_SHOWN_WITHHELD],
        "missing": browse.records_in(runtime, State.MISSING).total,
        "scope_name": partial(scope_name, runtime),
    }
    return Render("memories", values)


@routes.action("/missing")
def restore_missing(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        missing = [memories_here(runtime).restore(each.id) for each in missing_memories(runtime)]
        return Redirect("/memories", f"Wrote {counted(len(missing), 'file')} again.")

    return request.start("Writing the files again", work)


@routes.page("/trash")
def trash(request: Request) -> Outcome:
    listed = browse.records_in(request.runtime, State.TRASHED, request.number("page", 1))
    fingerprint = _fingerprint(request, listed, {}, State.TRASHED)
    return Render("trash", {"listed": listed, "days": TRASH_DAYS, "fingerprint": fingerprint})


@routes.page("/guards")
def guards(request: Request) -> Outcome:
    return Render("guards", {"listed": request.paged(list_guards(request.runtime))})


def wanted_facets(request: Request, prefix: str = "") -> dict[Facet, str]:
    """Return the facets that narrow a list, in the order in which they were chosen."""
    names = {prefix + facet: facet for facet in Facet}
    return {names[key]: value for key, value in request.given.items() if key in names and value}


def _fingerprint(
    request: Request, listed: Paged[Any], wanted: Mapping[Facet, str], state: State
) -> str:
    is_whole = len(listed.items) == listed.total
    return ONE_PAGE if is_whole else browse.list_fingerprint(request.runtime, wanted, state)


def _grouping(request: Request, wanted: Mapping[Facet, str]) -> Facet:
    """Return the facet to group by: the requested one, else the first not fixed by a filter."""
    if request["group"] in list(Facet):
        return Facet(request["group"])
    settled = set(wanted)
    if Facet.PROJECT in wanted or wanted.get(Facet.SCOPE) == Scope.USER:
        settled |= {Facet.SCOPE, Facet.PROJECT}
    settled.add(Facet.TAG)  # most memories have none
    return next((facet for facet in Facet if facet not in settled), Facet.TYPE)
