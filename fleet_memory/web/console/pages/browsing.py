"""Listing, searching, grouping and narrowing memories, and the trash."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.core.memory import Place, Scope
from fleet_memory.core.text import counted
from fleet_memory.recall.ranking import Patience
from fleet_memory.recall.search import Hit, Query, search
from fleet_memory.runtime import Runtime
from fleet_memory.store.browsing import Facet, Selection, name_for_key
from fleet_memory.store.caller import Caller
from fleet_memory.store.filters import Filters
from fleet_memory.store.operations import Memories
from fleet_memory.store.records import Record, State
from fleet_memory.store.store import Store
from fleet_memory.transfer.plan import Progress
from fleet_memory.upkeep.purge import TRASH_DAYS
from fleet_memory.web.console.outcomes import Go, Outcome, Show, url
from fleet_memory.web.console.paging import PAGE, Paged, page_within, paged
from fleet_memory.web.console.places import place_name
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_BEST = 25
_BEFORE_NARROWING = 500
"""The index knows neither sources nor links, so those narrow what a search has found."""
_GROUPS = 24
_SHOWN_WITHHELD = 5
_WHILE_TYPING = Patience(answer=1.0, embedding=0.2)


class Group(NamedTuple):
    label: str
    memories: int
    url: str


@routes.page("/")
@routes.page("/memories")
def memories(visit: Visit) -> Outcome:
    store, text = visit.store, visit["q"].strip()
    wanted = {
        Facet(key): value for key, value in visit.given.items() if key in list(Facet) and value
    }
    if text:
        selection, listed, shortfall = _searched(visit, text, wanted)
    else:
        selection, shortfall = Selection(store, wanted), ""
        records = _page_of(selection, visit)
        hits = [Hit(record.memory, "") for record in store.verified(records.items)]
        listed = Paged(hits, *records[1:])
    grouping = _grouping(visit, wanted)
    counts = paged(list(selection.groups(grouping).items()), visit.number("groups", 1), _GROUPS)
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
        "shortfall": shortfall,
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
    return Show("memories", values)


@routes.action("/missing")
def restore_missing(visit: Visit) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Go:
        memories = Memories(runtime.store, Caller())
        missing = runtime.store.records.ranked(None, state=State.MISSING)
        for record in missing:
            memories.restore(record.memory.id)
        return Go("/memories", f"Wrote {counted(len(missing), 'file')} again.")

    return visit.start("Writing the files again", work)


@routes.page("/trash")
def trash(visit: Visit) -> Outcome:
    listed = _page_of(Selection(visit.store, {}, State.TRASHED), visit)
    return Show("trash", {"listed": listed, "days": TRASH_DAYS})


def _page_of(selection: Selection, visit: Visit) -> Paged[Record]:
    total = selection.count()
    number = page_within(visit.number("page", 1), total)
    return Paged(selection.page((number - 1) * PAGE, PAGE), number, number * PAGE < total, total)


def _searched(
    visit: Visit, text: str, wanted: Mapping[Facet, str]
) -> tuple[Selection, Paged[Hit], str]:
    store = visit.store
    by_place = {facet: wanted[facet] for facet in (Facet.SCOPE, Facet.PROJECT) if facet in wanted}
    query = Query(
        text,
        _BEFORE_NARROWING if wanted.keys() & {Facet.SOURCE, Facet.LINK} else _BEST,
        filters=Filters(wanted.get(Facet.TYPE), wanted.get(Facet.AGENT), tag=wanted.get(Facet.TAG)),
        places=Selection(store, by_place).places(),
        is_being_typed=True,
    )
    found = search(store, Caller(), visit.runtime.machine.env, query, _WHILE_TYPING)
    fitting = Selection(store, wanted, among=[memory.id for memory in found.memories]).ids()
    hits = [hit for hit in found.hits if hit.memory.id in fitting][:_BEST]
    shown = Selection(store, {}, among=[hit.memory.id for hit in hits])
    return shown, Paged(hits, 1, False, len(hits)), found.shortfall


def _grouping(visit: Visit, wanted: Mapping[Facet, str]) -> Facet:
    """By default the first that can still tell the memories apart."""
    if visit["group"] in list(Facet):
        return Facet(visit["group"])
    settled = set(wanted)
    if Facet.PROJECT in wanted or wanted.get(Facet.SCOPE) == Scope.USER:
        settled |= {Facet.SCOPE, Facet.PROJECT}
    settled.add(Facet.TAG)  # most memories have none
    return next((facet for facet in Facet if facet not in settled), Facet.TYPE)


def _label(store: Store, facet: Facet, value: str) -> str:
    if facet is Facet.PROJECT and value.partition(":")[0] in list(Scope):
        return place_name(store, Place.from_key(value))
    return name_for_key(store, value) if facet is Facet.LINK else value
