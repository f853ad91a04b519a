"""Adding and removing sources, which only the user can do."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from fleet_memory.core import archive_records, clock
from fleet_memory.core.archive_records import ArchiveFilter, Document, DocumentSource
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, NotFound
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Scope
from fleet_memory.core.names import slug
from fleet_memory.core.note_text import first_line
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import storable
from fleet_memory.documents import web
from fleet_memory.documents.collect import Offered, is_a_feed
from fleet_memory.documents.extraction import extract
from fleet_memory.documents.refresh import Synced, sync_source
from fleet_memory.platform.home import expand
from fleet_memory.platform.locks import locked
from fleet_memory.policy.view import View
from fleet_memory.recall.document_search import DocumentResults, search_documents
from fleet_memory.recall.embedding_status import request_embedding
from fleet_memory.recall.hybrid import INTERACTIVE, Searcher, Timeouts
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta

Added = tuple[DocumentSource, list[Synced]]
_Sync = Callable[[DocumentSource], list[Synced]]
_GIT_ADDRESS = re.compile(r"(ssh|git|file)://.+|[\w.-]+@[\w.-]+:.+|https?://.+\.git/?")
_SCHEDULE = re.compile(r"([1-9]\d{0,4})([mhdw])")
_UNITS = {"m": clock.MINUTE, "h": clock.HOUR, "d": clock.DAY, "w": 7 * clock.DAY}


class NameTaken(InvalidInput):
    pass


def add_source(
    runtime: Runtime,
    location: str,
    kind: str | None,
    name: str,
    scope: Scope,
    every: str | None,
    tick: Callable[[int], None] | None = None,
) -> Added:
    """Add a source and sync it. Adding it again syncs it, and takes a name or a schedule."""
    refuse_secret(location, "The address")
    kind, location, reach = _classify_location(runtime, location, kind)
    stem = os.path.basename(location.rstrip("/\\")).removesuffix(".git")
    default = urlsplit(location).hostname if kind in ("web", "feed") else None
    scope_ref = _scope_ref(runtime, scope)
    source = DocumentSource(name or default or stem, kind, storable(location), scope_ref, reach)
    sync = partial(sync_source, runtime, tick=tick)
    return _add_and_sync(runtime, source, bool(name), every, sync)


def add_text(runtime: Runtime, text: str, name: str, scope: Scope, replaces: bool = False) -> Added:
    """Add pasted text as a source. It has no other copy, so overwriting one needs `replaces`."""
    extracted = extract(storable(text).encode(), "pasted.md")
    default = slug(redact(extracted.title or first_line(extracted.text)))[:40]
    location = f"pasted:{name or digest(extracted.text)[:12]}"
    source = DocumentSource(name or default, "text", storable(location), _scope_ref(runtime, scope))
    if not replaces and _has_other_text(runtime, source, extracted.text):
        message = f"Other text is named {name} already. Choose another name, or replace it."
        raise NameTaken(message).at("name")
    pasted = Offered(archive_records.PASTED, "", lambda: extracted)
    sync = partial(sync_source, runtime, offered=[pasted])
    return _add_and_sync(runtime, source, bool(name), None, sync)


def _has_other_text(runtime: Runtime, source: DocumentSource, text: str) -> bool:
    stored = runtime.store.archive().documents
    same = (each for each in stored.sources() if each[1:4] == source[1:4])
    texts = (stored.whole_text(d.text) for each in same for d in stored.of(each.name).values())
    return any(each.split() != redact(text).split() for each in texts)


def list_sources(runtime: Runtime, everywhere: bool = False) -> dict[DocumentSource, int]:
    """Return the sources that whoever is acting may read, each with its number of documents."""
    counts = runtime.store.archive().documents.counts()
    where = ArchiveFilter(repository="*" * everywhere)
    found = View(runtime.store, runtime.principal()).sources(where)
    return {source: counts.get(source.name, 0) for source in found}


def refresh_source(runtime: Runtime, name: str) -> list[Synced]:
    results = sync_source(runtime, find_source(runtime, name))
    request_embedding(runtime.store, runtime.env)
    return results


def find_passages(
    runtime: Runtime, text: str, where: ArchiveFilter, most: int, timeouts: Timeouts = INTERACTIVE
) -> DocumentResults:
    searcher = Searcher(runtime.store, runtime.principal(), runtime.env, timeouts)
    return search_documents(searcher, text, where, most)


def documents_of(runtime: Runtime, source: str) -> list[Document]:
    return list(runtime.store.archive().documents.of(find_source(runtime, source).name).values())


def read_document(runtime: Runtime, source: str, key: str) -> tuple[Document, list[str]]:
    """Return a document, and its text as passages."""
    for document in (each for each in documents_of(runtime, source) if each.key == key):
        return document, runtime.store.archive().documents.passages(document.text)
    raise NotFound(f"{source} has no document {key!r}. `fleet-memory documents show` lists them.")


def find_source(runtime: Runtime, name: str) -> DocumentSource:
    if source := runtime.store.archive().documents.source(storable(name)):
        return source
    raise NotFound(f"No source is named {name!r}. `fleet-memory documents --all` lists them.")


def remove_source(runtime: Runtime, source: DocumentSource, forget: bool) -> None:
    """Stop syncing a source. With `forget`, also delete it and erase its documents."""
    documents = runtime.store.archive().documents
    with locked(runtime.home.lock("documents"), -1), documents.transaction():
        documents.put_source(source._replace(every=archive_records.NEVER))
        if forget:
            documents.delete_source(source.name)
    if forget:
        runtime.store.put(meta.PURGE_PENDING, new_id())


def _add_and_sync(
    runtime: Runtime, source: DocumentSource, is_named: bool, every: str | None, sync: _Sync
) -> Added:
    refuse_secret(source.name, "The name", "name")
    documents = runtime.store.archive(create=True).documents
    name = " ".join(storable(source.name).split())
    if not (name and name.isprintable() and len(name) <= 100):
        error = InvalidInput("Give the source a --name of at most 100 plain characters.")
        raise error.at("name", "Give it a name of at most 100 plain characters.")
    with documents.transaction():
        known = {each.name: each for each in documents.sources()}
        same = next((each for each in known.values() if each[1:4] == source[1:4]), None)
        if is_named and name in known and known[name] != same:
            error = InvalidInput(f"Another source is named {name}. Choose another --name.")
            raise error.at("name", f"Another source is named {name}. Choose another name.")
        if same and is_named and same.name != name:
            documents.rename_source(same.name, name)
            same = same._replace(name=name)
        names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        source = same or source._replace(name=next(free for free in names if free not in known))
        source = source._replace(every=_seconds(every) if every else max(source.every, 0))
        documents.put_source(source)
    try:
        results = sync(source)
        if source.kind in ("file", "web") and results[0].status == "invalid":
            raise InvalidInput(f"{source.location} was not added. {results[0].detail}")
    except FleetMemoryError:
        if same is None:
            remove_source(runtime, source, forget=True)
        raise
    request_embedding(runtime.store, runtime.env)
    return find_source(runtime, source.name), results


def _classify_location(runtime: Runtime, location: str, kind: str | None) -> tuple[str, str, str]:
    """Return a source's kind, its full location, and its reach (local, private or public)."""
    if re.match(r"https?://[^/]*@", location):
        raise InvalidInput("Leave the user and password out of the address.")
    is_web = location.startswith(("http://", "https://"))
    if (_GIT_ADDRESS.fullmatch(location) and kind in (None, "git")) or (is_web and kind == "git"):
        return "git", location, archive_records.PUBLIC
    if is_web and kind in (None, "web", "feed"):
        fetched = web.fetch(location, only_public=False)
        is_public = web.is_on_a_public_host(location)
        reach = archive_records.PUBLIC if is_public else archive_records.PRIVATE
        return kind or ("feed" if is_a_feed(fetched) else "web"), location, reach
    path = expand(location, runtime.env)
    if not os.path.exists(path):
        cause = f"{location} is neither a path that exists nor an address."
        raise InvalidInput(f"{cause} For text, use --text.").at("location", cause)
    if path.resolve().is_relative_to(runtime.home.root.resolve()):
        raise InvalidInput("That is fleet-memory's own home.")
    is_bare = Path(path, "HEAD").is_file() and Path(path, "objects").is_dir()
    found = "file" if not path.is_dir() else "git" if is_bare or kind == "git" else "folder"
    if kind not in (None, found):
        raise InvalidInput(f"{location} cannot be a {kind} source.")
    return found, str(path), archive_records.LOCAL


def _scope_ref(runtime: Runtime, scope: Scope) -> str:
    if scope in (Scope.THREAD, Scope.TEAM):
        raise InvalidInput("Documents have project or user scope.")
    return View(runtime.store, runtime.principal()).scope_for_new(scope).key


def _seconds(schedule: str) -> float:
    if schedule == "never":
        return 0
    if not (found := _SCHEDULE.fullmatch(schedule)):
        raise InvalidInput(f"{schedule!r} is no schedule. Write 30m, 12h, 1d, 2w or never.")
    return int(found[1]) * _UNITS[found[2]]


def tally(name: str, results: Sequence[Synced]) -> str:
    counts = Counter(each.status for each in results)
    words = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    return f"{name}: {words or 'no documents'}."
