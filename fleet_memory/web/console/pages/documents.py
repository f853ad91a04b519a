"""Adding, searching, reading and removing reference material."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from fleet_memory.core import words
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.documents.refresh import Synced, sync_source
from fleet_memory.documents.sources import add_source, add_text, find_source, remove_source
from fleet_memory.recall.document_search import search_documents
from fleet_memory.recall.embedding_status import have_embedded
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.runtime import Runtime
from fleet_memory.store.documents import Documents
from fleet_memory.store.principal import OWNER
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render, url
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.places import Folders, place_name, typed_path
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_MATCHES = 15
_PASSAGES_EACH_PAGE = 40
_SHOWN_PROBLEMS = 20
_WHILE_TYPING = Timeouts(answer=2.0, embedding=0.2)


def passage_url(kind: str, source: str, key: str, position: int) -> str:
    if kind == "conversation":
        return url("/conversation", id=key, before=position + 1) + f"#entry-{position}"
    return url("/document", source=source, key=key, page=position // _PASSAGES_EACH_PAGE + 1)


@routes.page("/documents")
def documents(request: Request) -> Outcome:
    store, text, stored = request.store, request["q"].strip(), Documents(request.store.archive())
    env, everywhere = request.runtime.env, ArchiveFilter(repository="*")
    values = {
        "text": text,
        "terms": words.terms(text),
        "found": text
        and search_documents(store, OWNER, env, text, everywhere, _MATCHES, _WHILE_TYPING),
        "listed": paged(stored.sources(), request.number("page", 1)),
        "counts": stored.counts(),
        "place_name": lambda key: place_name(store, ScopeRef.from_key(key)),
        "folders": Folders(request.runtime),
        "passage_url": passage_url,
    }
    return Render("documents", values)


@routes.page("/documents/source")
def source(request: Request) -> Outcome:
    found = find_source(request.runtime, request["name"])
    listed = list(Documents(request.store.archive()).of(found.name).values())
    return Render("source", {"source": found, "listed": paged(listed, request.number("page", 1))})


@routes.page("/document")
def document(request: Request) -> Outcome:
    stored = Documents(request.store.archive())
    if (found := stored.of(request["source"]).get(request["key"])) is None:
        raise NotFound("There is no such document. Its source may have changed.")
    passages = paged(stored.passages(found.text), request.number("page", 1), _PASSAGES_EACH_PAGE)
    return Render("document", {"document": found, "passages": passages})


@routes.action("/documents")
def add(request: Request) -> Outcome:
    location, text, name = request["location"].strip(), request["text"], request["name"].strip()
    if bool(location) == bool(text.strip()):
        raise InvalidInput("Give a path or an address, or else paste text.")
    if location and ":" not in location:
        typed_path(request.runtime, location)
    folder = Folders(request.runtime).path(request["folder"])
    scope = Scope.PROJECT if folder else Scope.USER

    def work(runtime: Runtime, progress: Progress) -> Redirect:
        if location:
            every = request["every"] or None
            added = add_source(
                runtime, location, None, name, scope, every, lambda n: progress(n, 0)
            )
        else:
            added = add_text(runtime, text, name, scope, bool(request["replace"]))
        return _synced(runtime, added[0].name, added[1])

    return request.start("Reading the documents", work, folder)


@routes.action("/documents/sync")
def sync(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        found = find_source(runtime, request["name"])
        return _synced(runtime, found.name, sync_source(runtime, found))

    return request.start("Reading the documents", work)


@routes.action("/documents/remove")
def remove(request: Request) -> Outcome:
    found, forget = find_source(request.runtime, request["name"]), bool(request["forget"])
    remove_source(request.runtime, found, forget)
    if forget:
        request.console.tasks.drop_results()
    fate = "are erased" if forget else "stay"
    return Redirect("/documents", f"Removed {found.name}. Its documents {fate}.")


def _synced(runtime: Runtime, name: str, results: Sequence[Synced]) -> Redirect:
    have_embedded(runtime.store, runtime.env)
    counts = Counter(each.status for each in results)
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    problems = [f"{each.name}: {each.detail}" for each in results if each.detail]
    notice = Flash(f"{name}: {tally or 'no documents'}.", details=problems[:_SHOWN_PROBLEMS])
    return Redirect("/documents", notice)
