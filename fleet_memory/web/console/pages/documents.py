"""Adding, searching, reading and removing reference material."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import Place, Scope
from fleet_memory.documents.sources import add_source, add_text, find_source, remove_source
from fleet_memory.documents.syncing import Synced, sync_source
from fleet_memory.recall.document_search import search_documents
from fleet_memory.recall.embedding_status import have_embedded
from fleet_memory.recall.passages import Where
from fleet_memory.recall.ranking import Patience
from fleet_memory.runtime import Runtime
from fleet_memory.store import words
from fleet_memory.store.caller import Caller
from fleet_memory.store.documents import Documents
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Go, Notice, Outcome, Show, url
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.places import Folders, place_name, typed_path
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_MATCHES = 15
_PASSAGES_EACH_PAGE = 40
_SHOWN_PROBLEMS = 20
_WHILE_TYPING = Patience(answer=2.0, embedding=0.2)


def passage_url(kind: str, source: str, key: str, position: int) -> str:
    if kind == "conversation":
        return url("/conversation", id=key, before=position + 1) + f"#entry-{position}"
    return url("/document", source=source, key=key, page=position // _PASSAGES_EACH_PAGE + 1)


@routes.page("/documents")
def documents(visit: Visit) -> Outcome:
    store, text, stored = visit.store, visit["q"].strip(), Documents(visit.store.archive())
    env, everywhere = visit.runtime.machine.env, Where(repository="*")
    values = {
        "text": text,
        "terms": words.terms(text),
        "found": text
        and search_documents(store, Caller(), env, text, everywhere, _MATCHES, _WHILE_TYPING),
        "listed": paged(stored.sources(), visit.number("page", 1)),
        "counts": stored.counts(),
        "place_name": lambda key: place_name(store, Place.from_key(key)),
        "folders": Folders(visit.runtime),
        "passage_url": passage_url,
    }
    return Show("documents", values)


@routes.page("/documents/source")
def source(visit: Visit) -> Outcome:
    found = find_source(visit.runtime, visit["name"])
    listed = list(Documents(visit.store.archive()).of(found.name).values())
    return Show("source", {"source": found, "listed": paged(listed, visit.number("page", 1))})


@routes.page("/document")
def document(visit: Visit) -> Outcome:
    stored = Documents(visit.store.archive())
    if (found := stored.of(visit["source"]).get(visit["key"])) is None:
        raise NotFound("There is no such document. Its source may have changed.")
    passages = paged(stored.passages(found.text), visit.number("page", 1), _PASSAGES_EACH_PAGE)
    return Show("document", {"document": found, "passages": passages})


@routes.action("/documents")
def add(visit: Visit) -> Outcome:
    location, text, name = visit["location"].strip(), visit["text"], visit["name"].strip()
    if bool(location) == bool(text.strip()):
        raise InvalidInput("Give a path or an address, or else paste text.")
    if location and ":" not in location:
        typed_path(visit.runtime, location)
    folder = Folders(visit.runtime).path(visit["folder"])
    scope = Scope.PROJECT if folder else Scope.USER

    def work(runtime: Runtime, progress: Progress) -> Go:
        if location:
            every = visit["every"] or None
            added = add_source(
                runtime, location, None, name, scope, every, lambda n: progress(n, 0)
            )
        else:
            added = add_text(runtime, text, name, scope, bool(visit["replace"]))
        return _synced(runtime, added[0].name, added[1])

    return visit.start("Reading the documents", work, folder)


@routes.action("/documents/sync")
def sync(visit: Visit) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Go:
        found = find_source(runtime, visit["name"])
        return _synced(runtime, found.name, sync_source(runtime, found))

    return visit.start("Reading the documents", work)


@routes.action("/documents/remove")
def remove(visit: Visit) -> Outcome:
    found, forget = find_source(visit.runtime, visit["name"]), bool(visit["forget"])
    remove_source(visit.runtime, found, forget)
    if forget:
        visit.console.tasks.drop_results()
    fate = "are erased" if forget else "stay"
    return Go("/documents", f"Removed {found.name}. Its documents {fate}.")


def _synced(runtime: Runtime, name: str, results: Sequence[Synced]) -> Go:
    have_embedded(runtime.store, runtime.machine.env)
    counts = Counter(each.status for each in results)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    problems = [f"{each.name}: {each.detail}" for each in results if each.detail]
    notice = Notice(f"{name}: {tally or 'no documents'}.", details=problems[:_SHOWN_PROBLEMS])
    return Go("/documents", notice)
