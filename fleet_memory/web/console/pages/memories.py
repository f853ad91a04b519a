"""Listing, searching, grouping and narrowing memories, and the trash."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.app.memories import Memories
from fleet_memory.core.filters import Filters
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.core.records import Facet, Record, State
from fleet_memory.core.text import counted
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.recall.search import Hit, Query, search
from fleet_memory.runtime import Runtime
from fleet_memory.store.facets import Selection, name_for_key
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render, url
from fleet_memory.web.console.paging import PAGE, Paged, page_within, paged
from fleet_memory.web.console.places import place_name
from fleet_memory.web.console.request import Request, Routes
from fleet_memory.worker.purge import TRASH_DAYS

routes = Routes()

_BEST = 25
_BEFORE_NARROWING = 500
"""How many hits to fetch when filtering by source or link, which the index cannot do itself."""
_GROUPS = 24
_SHOWN_WITHHELD = 5
_WHILE_TYPING = Timeouts(answer=1.0, embedding=0.2)


class Group(NamedTuple):
    label: str
    memories: int
    url: str


@routes.page("/")
@routes.page("/memories")
def memories(request: Request) -> Outcome:
    store, text = request.store, request["q"].strip()
    wanted = {
        Facet(key): value for key, value in request.given.items() if key in list(Facet) and value
    }
    if text:
        selection, listed, incomplete_reason = _searched(request, text, wanted)
    else:
        selection, incomplete_reason = Selection(store, wanted), ""
        records = _page_of(selection, request)
        hits = [Hit(record.memory, "") for record in store.verified(records.items)]
        listed = Paged(hits, *records[1:])
    grouping = _grouping(request, wanted)
    counts = paged(list(selection.groups(grouping).items()), request.number("groups", 1), _GROUPS)
    kept = {"q": text} | {str(facet): value for facet, value in wanted.items()}
    groups = [
        Group(_label(store, grouping, value), count, url("/memories", kept | {grouping: value}))
        for value, count in counts.items
    ]
    steps = list(wanted.items())
    values = {
        "text": text,
        "listed": listed,
        "is_cut": text and len(listed.items) == _BEST,
        "incomplete_reason": incomplete_reason,
        "facets": list(Facet),
        "grouping": grouping,
        "groups": Paged(groups, *counts[1:]),
        "kept": kept,
        "trail": [
            (facet, _label(store, facet, value), url("/memories", dict(steps[:depth]), q=text))
            for depth, (facet, value) in enumerate(steps, 1)
        ],
        "withheld": store.records.ranked(None, limit=_SHOWN_WITHHELD, state=State.WITHHELD),
        "missing": Selection(store, {}, State.MISSING).count(),
        "place_name": lambda place: place_name(store, place),
    }
    return Render("memories", values)


@routes.action("/missing")
def restore_missing(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        memories = Memories(runtime.store, OWNER)
        missing = runtime.store.records.ranked(None, state=State.MISSING)
        for record in missing:
            memories.restore(record.memory.id)
        return Redirect("/memories", f"Wrote {counted(len(missing), 'file')} again.")

    return request.start("Writing the files again", work)


@routes.page("/trash")
def trash(request: Request) -> Outcome:
    listed = _page_of(Selection(request.store, {}, State.TRASHED), request)
    return Render("trash", {"listed": listed, "days": TRASH_DAYS})


def _page_of(selection: Selection, request: Request) -> Paged[Record]:
    total = selection.count()
    number = page_within(request.number("page", 1), total)
    return Paged(selection.page((number - 1) * PAGE, PAGE), number, number * PAGE < total, total)


def _searched(
    request: Request, text: str, wanted: Mapping[Facet, str]
) -> tuple[Selection, Paged[Hit], str]:
    store = request.store
    by_place = {facet: wanted[facet] for facet in (Facet.SCOPE, Facet.PROJECT) if facet in wanted}
    query = Query(
        text,
        _BEFORE_NARROWING if wanted.keys() & {Facet.SOURCE, Facet.LINK} else _BEST,
        filters=Filters(wanted.get(Facet.TYPE), wanted.get(Facet.AGENT), tag=wanted.get(Facet.TAG)),
        places=Selection(store, by_place).places(),
        is_being_typed=True,
    )
    found = search(store, OWNER, request.runtime.env, query, _WHILE_TYPING)
    fitting = Selection(store, wanted, among=[memory.id for memory in found.memories]).ids()
    hits = [hit for hit in found.hits if hit.memory.id in fitting][:_BEST]
    shown = Selection(store, {}, among=[hit.memory.id for hit in hits])
    return shown, Paged(hits, 1, False, len(hits)), found.incomplete_reason


def _grouping(request: Request, wanted: Mapping[Facet, str]) -> Facet:
    """Return the facet to group by: the requested one, else the first not fixed by a filter."""
    if request["group"] in list(Facet):
        return Facet(request["group"])
    settled = set(wanted)
    if Facet.PROJECT in wanted or wanted.get(Facet.SCOPE) == Scope.USER:
        settled |= {Facet.SCOPE, Facet.PROJECT}
    settled.add(Facet.TAG)  # most memories have none
    return next((facet for facet in Facet if facet not in settled), Facet.TYPE)


def _label(store: Store, facet: Facet, value: str) -> str:
    if facet is Facet.PROJECT and value.partition(":")[0] in list(Scope):
        return place_name(store, ScopeRef.from_key(value))
    return name_for_key(store, value) if facet is Facet.LINK else value
