"""Bringing a source's documents in line with the source."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.archive_records import NEVER, Document, DocumentSource
from fleet_memory.core.errors import FleetMemoryError, NotFound, describe
from fleet_memory.core.ids import digest
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import shorten
from fleet_memory.documents.collect import Offered, offered_by
from fleet_memory.documents.extraction import NoText
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store.documents import Documents

Tick = Callable[[int], None]
_KEEP_WHAT_LEAVES = ("feed", "text")
"""Source kinds whose documents stay once no longer listed, as a feed lists only its latest."""


class Synced(NamedTuple):
    name: str
    status: str
    """`new`, `update`, `unchanged`, `removed` or `invalid`."""
    detail: str = ""


def sync_source(
    runtime: Runtime,
    source: DocumentSource,
    offered: Iterable[Offered] | None = None,
    tick: Tick | None = None,
) -> list[Synced]:
    """Sync a source's documents. If it is unavailable, raise and keep the earlier documents."""
    documents, error = runtime.store.archive(create=True).documents, ""
    with locked(runtime.home.lock("documents"), -1):
        current = documents.source(source.name)
        if current is None or current.every == NEVER:
            raise NotFound(f"The source {source.name} was removed. Add it again to sync it.")
        try:
            offered = offered or offered_by(current, runtime.env)
            return _sync_documents(documents, current, offered, tick)
        except (FleetMemoryError, OSError) as failure:
            error = redact(describe(failure))
            raise FleetMemoryError(f"{source.name} was not synced. {error}") from None
        finally:
            documents.note_sync(source.name, error)


def _sync_documents(
    documents: Documents, source: DocumentSource, offered: Iterable[Offered], tick: Tick | None
) -> list[Synced]:
    earlier, results = documents.of(source.name), dict[str, Synced]()
    for each in offered:
        key = shorten(" ".join(redact(each.key).split()), 500)
        key += f" {digest(each.key)[:6]}" if key != each.key else ""  # two must not become one
        if key not in results:
            results[key] = _sync_document(documents, source.name, key, each, earlier.get(key))
        if tick:
            tick(len(results))
    gone = [] if source.kind in _KEEP_WHAT_LEAVES else sorted(earlier.keys() - results.keys())
    with documents.transaction():
        documents.delete(source.name, gone)
    return [*results.values(), *(Synced(key, "removed") for key in gone)]


def _sync_document(
    documents: Documents, source: str, key: str, offered: Offered, known: Document | None
) -> Synced:
    if known and offered.stamp and known.stamp == offered.stamp:
        return Synced(key, "unchanged")
    try:
        title, text = map(redact, offered.read())
    except (FleetMemoryError, OSError) as error:
        if known and isinstance(error, NoText):
            with documents.transaction():
                documents.delete(source, [key])
            return Synced(key, "removed", str(error))
        return Synced(key, "invalid", redact(describe(error)))
    if not text.strip():
        return Synced(key, "invalid", "It has no text.")
    at = min(offered.at, clock.now()) if offered.at > 0 else clock.now()
    with documents.transaction(durable=False):
        stored = documents.put(Document(source, key, title or key, offered.stamp, 0, at), text)
    if not known:
        return Synced(key, "new")
    return Synced(key, "unchanged" if known.text == stored.text else "update")
