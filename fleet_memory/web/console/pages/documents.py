"""Adding, searching, reading and removing reference material."""

from collections.abc import Sequence

from fleet_memory.app import documents as feature
from fleet_memory.app.folders import Folders, scope_name, typed_path
from fleet_memory.core import words
from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Scope, ScopeRef
from fleet_memory.documents.refresh import Synced
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.web.console.outcomes import Flash, Outcome, Redirect, Render, url
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_MATCHES = 15
_PASSAGES_EACH_PAGE = 40
_SHOWN_PROBLEMS = 20
_WHILE_TYPING = Timeouts(answer=2.0, embedding=0.2)


def passage_url(kind: str, source: str, key: str, position: int) -> str:
    if kind == "conversation":
        return url("/conversation", id=key, hit=str(position)) + f"#entry-{position}"
    page = position // _PASSAGES_EACH_PAGE + 1
    return url("/document", source=source, key=key, page=page, hit=str(position)) + "#passage"


@routes.page("/documents")
def documents(request: Request) -> Outcome:
    runtime, text, everywhere = request.runtime, request["q"].strip(), ArchiveFilter(repository="*")
    request.note_listing("/documents")
    sources = feature.list_sources(runtime, everywhere=True)
    values = {
        "text": text,
        "terms": words.terms(text),
        "found": text and feature.find_passages(runtime, text, everywhere, _MATCHES, _WHILE_TYPING),
        "listed": request.paged(list(sources)),
        "counts": {source.name: count for source, count in sources.items()},
        "scope_name": lambda key: scope_name(runtime, ScopeRef.from_key(key)),
        "folders": Folders(request.runtime),
        "passage_url": passage_url,
    }
    return Render("documents", values)


@routes.page("/documents/source")
def source(request: Request) -> Outcome:
    found = feature.find_source(request.runtime, request["name"])
    listed = feature.documents_of(request.runtime, found.name)
    return Render("source", {"source": found, "listed": request.paged(listed)})


@routes.page("/document")
def document(request: Request) -> Outcome:
    found, texts = feature.read_document(request.runtime, request["source"], request["key"])
    passages = request.paged(texts, size=_PASSAGES_EACH_PAGE)
    at = request.number("hit", -1) - passages.start
    shown = list(passages.items)
    at = at if 0 <= at < len(shown) else len(shown)
    before, hit, after = map("".join, (shown[:at], shown[at : at + 1], shown[at + 1 :]))
    first = (before + hit[: len(hit) - len(hit.lstrip())]).count("\n")
    lines = range(first, first + hit.strip().count("\n") + 1) if hit else range(0)
    values = {"document": found, "passages": passages, "parts": (before, hit, after)}
    return Render("document", values | {"lines": lines})


@routes.action("/documents")
def add(request: Request) -> Outcome:
    location, text, name = request["location"].strip(), request["text"], request["name"].strip()
    if bool(location) == bool(text.strip()):
        raise InvalidInput("Give a path or an address, or else paste text.").at("location")
    if location and ":" not in location:
        typed_path(request.runtime, location, "location")
    folder = Folders(request.runtime).path(request["folder"])
    scope = Scope.PROJECT if folder else Scope.USER

    def work(runtime: Runtime, progress: Progress) -> Redirect:
        if location:
            every, tick = request["every"] or None, lambda count: progress(count, 0)
            added = feature.add_source(runtime, location, None, name, scope, every, tick)
        else:
            added = feature.add_text(runtime, text, name, scope, bool(request["replace"]))
        return _report_sync(added[0].name, added[1])

    return request.start("Reading the documents", work, folder)


@routes.action("/documents/sync")
def sync(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        return _report_sync(request["name"], feature.refresh_source(runtime, request["name"]))

    return request.start("Reading the documents", work)


@routes.action("/documents/remove")
def remove(request: Request) -> Outcome:
    found, forget = feature.find_source(request.runtime, request["name"]), bool(request["forget"])
    feature.remove_source(request.runtime, found, forget)
    if forget:
        request.console.tasks.drop_results()
    fate = "are erased" if forget else "stay"
    return Redirect("/documents", f"Removed {found.name}. Its documents {fate}.")


def _report_sync(name: str, results: Sequence[Synced]) -> Redirect:
    problems = [f"{each.name}: {each.detail}" for each in results if each.detail]
    notice = Flash(feature.tally(name, results), details=problems[:_SHOWN_PROBLEMS])
    return Redirect("/documents", notice._replace(has_failed=bool(problems)))
