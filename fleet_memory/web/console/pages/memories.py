"""Listing, searching and narrowing memories, acting on several at once, and the trash."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from fleet_memory.app import browse
from fleet_memory.app.folders import scope_name
from fleet_memory.app.history import missing_memories
from fleet_memory.app.memories import Memories, memories_here
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.memory import Scope
from fleet_memory.core.paging import Paged
from fleet_memory.core.records import TRASH_DAYS, Facet, State
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()
_GROUPS = 24
_SHOWN_WITHHELD = 5
Deed = Callable[[Memories, str], object]


class Group(NamedTuple):
    label: str
    memories: int
    url: str


@routes.page("/")
@routes.page("/memories")
def memories(request: Request) -> Outcome:
    runtime, text = request.runtime, request["q"].strip()
    request.note_listing("/memories")
    given = request.given.items()
    wanted = {Facet(key): value for key, value in given if key in list(Facet) and value}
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
    return Render("trash", {"listed": listed, "days": TRASH_DAYS})


def _grouping(request: Request, wanted: Mapping[Facet, str]) -> Facet:
    """Return the facet to group by: the requested one, else the first not fixed by a filter."""
    if request["group"] in list(Facet):
        return Facet(request["group"])
    settled = set(wanted)
    if Facet.PROJECT in wanted or wanted.get(Facet.SCOPE) == Scope.USER:
        settled |= {Facet.SCOPE, Facet.PROJECT}
    settled.add(Facet.TAG)  # most memories have none
    return next((facet for facet in Facet if facet not in settled), Facet.TYPE)


@routes.action("/selection")
def act(request: Request) -> Outcome:
    deeds: dict[str, tuple[str, Deed]] = {
        "pin": ("Pinned", lambda memories, id_: memories.pin(id_)),
        "unpin": ("Unpinned", lambda memories, id_: memories.pin(id_, False)),
        "tag": ("Tagged", lambda memories, id_: memories.add_tag(id_, request["tag"])),
        "forget": ("Forgot", lambda memories, id_: memories.forget(id_)),
    }
    ids = list(dict.fromkeys(request.given.getlist("selected")))
    if not ids or request["do"] not in deeds:
        raise InvalidInput("Tick the memories first, then choose what to do with them.")
    done, notice = _for_each(request, ids, *deeds[request["do"]])
    can_be_undone = done and request["do"] == "forget"
    undo = f"/selection/restore/{','.join(done)}" if can_be_undone else ""
    return request.back(notice._replace(undo=undo))


@routes.action("/selection/restore/{ids}")
def restore(request: Request) -> Outcome:
    ids = request["ids"].split(",")
    return request.back(_for_each(request, ids, "Restored", Memories.restore)[1])


def _for_each(
    request: Request, ids: Sequence[str], verb: str, deed: Deed
) -> tuple[list[str], Flash]:
    """Do a deed to each memory. Return the ids that it worked for, and a notice of the others."""
    done, failures = [], []
    for id_ in ids:
        if (record := browse.record_by_id(request.runtime, id_)) is None:
            failures.append("One of them no longer exists.")
            continue
        try:
            deed(browse.memories_beside(request.runtime, record.memory), id_)
            done.append(id_)
        except FleetMemoryError as error:
            if error.field == "tag":  # it would fail for all of them
                raise
            failures.append(f"{record.memory.name or 'An erased memory'}: {error}")
    text = f"{verb} {counted(len(done), 'memory', 'memories')}."
    return done, Flash(text, details=failures, has_failed=bool(failures))
