"""Finding passages of documents, by words and by meaning."""

import json
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import USER_PLACE, Place, Scope
from fleet_memory.core.text import shorten, storable
from fleet_memory.recall.history import project_ids
from fleet_memory.recall.meaning_client import Question
from fleet_memory.recall.passages import Passage, Where
from fleet_memory.recall.ranking import Patience, call_worker
from fleet_memory.store import words
from fleet_memory.store.caller import Caller
from fleet_memory.store.database import until
from fleet_memory.store.documents import LOCAL, Document, Documents, DocumentSource
from fleet_memory.store.filters import Filters
from fleet_memory.store.store import Store

_CANDIDATES = 40
_WORDS_WEIGHT = 0.25
_RELATED = 0.25
_PASSAGES_EACH = 3


class Found(NamedTuple):
    passages: list[Passage]
    shortfall: str = ""


def visible_sources(store: Store, caller: Caller, where: Where) -> list[DocumentSource]:
    ids = project_ids(store, caller, where.repository)
    places = [
        *(Place(Scope.PROJECT, id_) for id_ in ids),
        *([] if where.repository not in ("", "*") else [USER_PLACE]),
    ]
    keys = {place.key for place in places if not caller.limit.refusal("read", place.scope)}
    sources = [source for source in Documents(store.archive()).sources() if source.place in keys]
    if where.source and not any(source.name == where.source for source in sources):
        names = ", ".join(source.name for source in sources[:20]) or "none"
        raise NotFound(
            f"No source here is named {shorten(where.source, 80)!r}. There are: {names}."
        )
    return [source for source in sources if where.source in ("", source.name)]


def search_documents(
    store: Store,
    caller: Caller,
    env: Mapping[str, str],
    query: str,
    where: Where,
    most: int,
    patience: Patience,
) -> Found:
    if not query.strip():
        raise InvalidInput("The query is empty. Give some words.")
    sources = {source.name: source for source in visible_sources(store, caller, where)}
    documents = _documents(store, list(sources), where)
    if not documents:
        return Found([])
    wanted, archive = max(most * 2, _CANDIDATES), store.archive()
    question = Question(
        storable(query[:2_000]), [], Filters(), wanted, 0, patience.embedding, list(documents)
    )
    call, shortfall = call_worker(store, env, question, patience)
    terms = words.terms(storable(query))
    sql = (
        "SELECT of_text, position, -bm25(passages_words) AS score FROM passages_words "
        "CROSS JOIN passages ON number = passages_words.rowid WHERE passages_words MATCH ? "
        "AND of_text IN (SELECT value FROM json_each(?)) ORDER BY score DESC LIMIT ?"
    )
    values = (words.match_any(terms), json.dumps(list(documents)), wanted)
    try:
        with until(archive.connection, time.monotonic() + patience.answer):
            rows = archive.execute(sql, values).fetchall() if terms else []
    except TimeoutError:
        rows, shortfall = [], "it ran out of time"
    word_scores = {(text, position): score for text, position, score in rows}
    cosines = {}
    if call:
        call.tell({text: score for text, _, score in rows})
        answer = call.answer()
        shortfall = shortfall or (
            answer.shortfall if answer else "the worker did not answer in time"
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
        read = "SELECT text FROM passages WHERE of_text = ? AND position = ?"
        if (
            taken[text] <= _PASSAGES_EACH
            and len(passages) < most
            and (body := archive.one(read, (text, position)))
        ):
            document = documents[text]
            about = (document.source, document.key, position, document.title, document.updated)
            exposures = _exposures(sources[document.source], document)
            passages.append(
                Passage("document", *about, body, exposures, cosines.get((text, position), 0))
            )
    return Found(passages, shortfall)


def _documents(store: Store, sources: list[str], where: Where) -> dict[int, Document]:
    """One for each text."""
    rows = store.archive().execute(
        "SELECT * FROM documents WHERE source IN (SELECT value FROM json_each(?)) "
        "AND updated BETWEEN ? AND ? AND instr('/' || key, ?) > 0",
        (
            json.dumps(sources),
            *(where.since or 0, where.until or float("inf")),
            f"/{storable(where.folder).strip('/')}/".replace("//", "/"),
        ),
    )
    return {document.text: document for document in map(Document._make, rows)}


def _exposures(source: DocumentSource, document: Document) -> list[tuple[str, str]]:
    if source.reach == LOCAL:
        return []
    if source.kind == "git":
        return [("remote", source.location)]
    # A feed may have its entries' text from other hosts.
    addresses = {source.location, *([document.key] if "://" in document.key else [])}
    return [("host", "/".join(address.split("/")[:3])) for address in sorted(addresses)]
