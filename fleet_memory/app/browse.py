"""The owner's view of the whole store: listing, grouping, and one memory in detail."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fleet_memory.app.folders import scope_name
from fleet_memory.app.memories import Memories
from fleet_memory.app.originals import may_have_an_original
from fleet_memory.core.errors import Outdated
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.paging import PAGE, Paged, page_within
from fleet_memory.core.properties import values_of
from fleet_memory.core.records import ActivityKind, Facet, Filters, Record, State
from fleet_memory.recall.hybrid import Searcher, Timeouts
from fleet_memory.recall.search import Hit, Query, search
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import KEPT_DAYS, Usage
from fleet_memory.store.facets import Selection, name_for_key
from fleet_memory.store.principal import OWNER
from fleet_memory.store.stamp import archive_stamp, stamp_of

_BEFORE_NARROWING = 500
"""How many hits to fetch when filtering by source or link, which the index cannot do itself."""
_WHILE_TYPING = Timeouts(answer=1.0, embedding=0.2)
BEST = 25
_GIVING = (
    *(ActivityKind.INDEX, ActivityKind.WHOLE, ActivityKind.PACK, ActivityKind.TOOL),
    *(ActivityKind.GUARD, ActivityKind.THREAD, ActivityKind.SEARCH, ActivityKind.READ),
)


class Browsed(NamedTuple):
    listed: Paged[Hit]
    groups: list[tuple[str, int]]
    """Each value of the facet that was grouped by, with its count."""
    incomplete_reason: str


def browse(
    runtime: Runtime, text: str, wanted: Mapping[Facet, str], grouping: Facet, page: int
) -> Browsed:
    """Return a page of the memories that have the wanted facets, or the best that match a text."""
    if text:
        selection, shown, reason = _search(runtime, text, wanted)
    else:
        selection, reason = Selection(runtime.store, wanted), ""
        records = _page_of(selection, page)
        hits = [Hit(record.memory, "") for record in runtime.store.verified(records.items)]
        shown = Paged(hits, *records[1:])
    return Browsed(shown, list(selection.groups(grouping).items()), reason)


def records_in(runtime: Runtime, state: State, page: int = 1) -> Paged[Record]:
    return _page_of(Selection(runtime.store, {}, state), page)


def record_by_id(runtime: Runtime, memory_id: str) -> Record | None:
    """Return a memory in any state, as its file has it now."""
    records = runtime.store.records
    if (record := records.get(memory_id)) and runtime.store.verified([record]) != [record]:
        return records.get(memory_id)
    return record


def memories_beside(runtime: Runtime, memory: Memory) -> Memories:
    """Return the owner's memories with names meaning what they do from this one's scope."""
    return Memories(runtime.store, OWNER._replace(scope_ref=memory.scope_ref))


def details_of(runtime: Runtime, record: Record) -> dict[str, Any]:
    store, id_ = runtime.store, record.memory.id
    evidence = finding.evidence[::-1] if (finding := store.findings.get(id_)) else ()
    is_withheld = record.state in (State.WITHHELD, State.MISSING)
    return {
        "withheld": str(store.withheld_error(record)) if is_withheld else "",
        "usage": store.usage.of([id_]).get(id_, Usage()),
        "given": _given_to(runtime, id_),
        "days_known": KEPT_DAYS,
        "evidence": evidence,
        "kept_conversations": {
            each.conversation
            for each in evidence
            if store.archive().conversations.get(each.conversation)
        },
        "ruled_out": store.irrelevance.of([id_]),
        "has_original": may_have_an_original(store, record.memory),
        "triggers": values_of(record.memory.properties, "triggers"),
        "guard": store.guards.patterns().get(id_, []),
    }


def _given_to(runtime: Runtime, memory_id: str) -> list[float]:
    """Return when each session on record first got a memory, in its index or in any other way."""
    first: dict[str, float] = {}
    for key, kind, at in runtime.store.usage.contacts_with(memory_id):
        if kind in _GIVING:
            session = key.partition("/")[0]  # a subagent's activity is kept under its session
            first[session] = min(at, first.get(session, at))
    return sorted(set(first.values()))  # what a server gave is recorded twice, at one time


def list_fingerprint(runtime: Runtime, wanted: Mapping[Facet, str], state: State) -> str:
    return Selection(runtime.store, wanted, state).fingerprint()


def all_listed(runtime: Runtime, wanted: Mapping[Facet, str], state: State, seen: str) -> set[str]:
    """Return the ids on all pages of a list, unless it has changed since its fingerprint."""
    with runtime.store.snapshot():
        if list_fingerprint(runtime, wanted, state) != seen:
            raise Outdated("The list has changed since it was shown, so nothing was done.")
        return Selection(runtime.store, wanted, state).ids()


def project_names(runtime: Runtime) -> dict[str, str]:
    return {project.id: project.name for project in runtime.store.projects.all()}


def change_stamps(runtime: Runtime) -> tuple[str, str]:
    """Return two values that change with what the pages show of the state and of the archive."""
    return stamp_of(runtime.store), archive_stamp(runtime.store)


def facet_label(runtime: Runtime, facet: Facet, value: str) -> str:
    if facet is Facet.PROJECT and value.partition(":")[0] in list(Scope):
        return scope_name(runtime, ScopeRef.from_key(value))
    return name_for_key(runtime.store, value) if facet is Facet.LINK else value


def _page_of(selection: Selection, page: int) -> Paged[Record]:
    total = selection.count()
    number = page_within(page, total)
    return Paged(selection.page((number - 1) * PAGE, PAGE), number, number * PAGE < total, total)


def _search(
    runtime: Runtime, text: str, wanted: Mapping[Facet, str]
) -> tuple[Selection, Paged[Hit], str]:
    store = runtime.store
    by_scope = {facet: wanted[facet] for facet in (Facet.SCOPE, Facet.PROJECT) if facet in wanted}
    most = _BEFORE_NARROWING if wanted.keys() & {Facet.SOURCE, Facet.LINK} else BEST
    filters = Filters(wanted.get(Facet.TYPE), wanted.get(Facet.AGENT), tag=wanted.get(Facet.TAG))
    scope_refs = Selection(store, by_scope).scope_refs()
    query = Query(text, most, filters=filters, scope_refs=scope_refs, is_being_typed=True)
    found = search(Searcher(store, OWNER, runtime.env, _WHILE_TYPING), query)
    fitting = Selection(store, wanted, among=[memory.id for memory in found.memories]).ids()
    hits = [hit for hit in found.hits if hit.memory.id in fitting][:BEST]
    shown = Selection(store, {}, among=[hit.memory.id for hit in hits])
    return shown, Paged(hits, 1, False, len(hits)), found.incomplete_reason
