"""Finding passages of documents, by words and by meaning."""

import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.archive_records import LOCAL, ArchiveFilter, Document, DocumentSource
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.filters import Filters
from fleet_memory.core.text import storable
from fleet_memory.policy.view import View
from fleet_memory.recall.hybrid import Timeouts, call_worker
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.semantic_client import SemanticQuery
from fleet_memory.store.documents import Documents
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_CANDIDATES = 40
_WORDS_WEIGHT = 0.25
_RELATED = 0.25
_PASSAGES_EACH = 3


class DocumentResults(NamedTuple):
    passages: list[Passage]
    incomplete_reason: str = ""


def search_documents(
    store: Store,
    principal: Principal,
    env: Mapping[str, str],
    query: str,
    where: ArchiveFilter,
    most: int,
    timeout: Timeouts,
) -> DocumentResults:
    if not query.strip():
        raise InvalidInput("The query is empty. Give some words.")
    sources = {source.name: source for source in View(store, principal).sources(where)}
    stored, span = Documents(store.archive()), (where.since or 0, where.until or float("inf"))
    documents = stored.by_text(list(sources), *span, where.folder)
    if not documents:
        return DocumentResults([])
    wanted = max(most * 2, _CANDIDATES)
    question = SemanticQuery(
        storable(query[:2_000]), [], Filters(), wanted, 0, timeout.embedding, list(documents)
    )
    call, incomplete_reason = call_worker(store, env, question, timeout)
    terms = words.terms(storable(query))
    try:
        rows = stored.search(terms, list(documents), wanted, time.monotonic() + timeout.answer)
    except TimeoutError:
        rows, incomplete_reason = [], "it ran out of time"
    word_scores = {(text, position): score for text, position, score in rows}
    cosines = {}
    if call:
        call.tell({text: score for text, _, score in rows})
        answer = call.answer()
        incomplete_reason = incomplete_reason or (
            answer.incomplete_reason if answer else "the worker did not answer in time"
        )
        cosines = {
            (each.number, each.start): each.cosine for each in (answer.close if answer else ())
        }
    top_words = max(word_scores.values(), default=0) or 1
    scores = {
        key: cosines.get(key, _RELATED) + _WORDS_WEIGHT * word_scores.get(key, 0) / top_words
        for key in {*word_scores, *(key for key in cosines if cosines[key] >= _RELATED)}
    }
    passages, taken = list[Passage](), defaultdict[int, int](int)
    for text, position in sorted(scores, key=lambda key: (-scores[key], key)):
        taken[text] += 1
        if (
            taken[text] <= _PASSAGES_EACH
            and len(passages) < most
            and (body := stored.passage(text, position))
        ):
            document = documents[text]
            about = (document.source, document.key, position, document.title, document.updated)
            taints = _taints(sources[document.source], document)
            passages.append(
                Passage("document", *about, body, taints, cosines.get((text, position), 0))
            )
    return DocumentResults(passages, incomplete_reason)


def _taints(source: DocumentSource, document: Document) -> list[tuple[str, str]]:
    if source.reach == LOCAL:
        return []
    if source.kind == "git":
        return [("remote", source.location)]
    # A feed may have its entries' text from other hosts.
    addresses = {source.location, *([document.key] if "://" in document.key else [])}
    return [("host", "/".join(address.split("/")[:3])) for address in sorted(addresses)]
