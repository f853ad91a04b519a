"""Finding passages of documents, by words and by meaning."""

from collections import Counter
from functools import partial
from math import inf
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.archive_records import LOCAL, ArchiveFilter, Document, DocumentSource
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.records import Filters
from fleet_memory.core.text import storable
from fleet_memory.recall.hybrid import Searcher, SemanticSearch
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.semantic_client import SemanticQuery

_CANDIDATES = 40
_WORDS_WEIGHT = 0.25
_RELATED = 0.25
_PASSAGES_EACH = 3


class DocumentResults(NamedTuple):
    passages: list[Passage]
    incomplete_reason: str = ""


def search_documents(
    searcher: Searcher, query: str, where: ArchiveFilter, most: int
) -> DocumentResults:
    if not query.strip():
        raise InvalidInput("The query is empty. Give some words.")
    sources = {source.name: source for source in searcher.view.sources(where)}
    stored = searcher.store.archive().documents
    documents = stored.by_text(list(sources), where.since or 0, where.until or inf, where.folder)
    if not documents:
        return DocumentResults([])
    wanted = max(most * 2, _CANDIDATES)
    texts = list(documents)
    question = SemanticQuery(query, ["documents"], Filters(), wanted, max(texts), only=texts)
    hybrid = SemanticSearch(searcher, question._replace(corpus="documents"))
    terms = words.terms(storable(query))
    word_scores = hybrid.by_words(partial(stored.search, terms, texts, wanted))
    hybrid.offer({text: score for (text, _), score in reversed(word_scores.items())})
    cosines = {(each.number, each.start): each.cosine for each in hybrid.similarity()}
    related = {key: c for key, c in cosines.items() if c >= _RELATED or key in word_scores}
    passages, taken = list[Passage](), Counter[int]()
    for text, position in hybrid.fuse(word_scores, related, _WORDS_WEIGHT):
        taken[text] += 1
        has_room = taken[text] <= _PASSAGES_EACH and len(passages) < most
        if has_room and (body := stored.passage(text, position)):
            document, cosine = documents[text], cosines.get((text, position), 0)
            about = (document.source, document.key, position, document.title, document.updated)
            taints = _taints(sources[document.source], document)
            passages.append(Passage("document", *about, body, taints, cosine))
    return DocumentResults(passages, hybrid.incomplete_reason)


def _taints(source: DocumentSource, document: Document) -> list[tuple[str, str]]:
    if source.reach == LOCAL:
        return []
    if source.kind == "git":
        return [("remote", source.location)]
    # A feed may have its entries' text from other hosts.
    addresses = {source.location, *([document.key] if "://" in document.key else [])}
    return [("host", "/".join(address.split("/")[:3])) for address in sorted(addresses)]
