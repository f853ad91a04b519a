"""Looking beyond the memories, in documents and conversations: for a pack, or after a miss."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterable

from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import FAILURES, FleetMemoryError
from fleet_memory.recall.document_search import search_documents
from fleet_memory.recall.history import History
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.relevance import Occasion

_EACH = 3
_CLOSE = 0.45
_MOST_WORDS = 0.6


def matches_elsewhere(searcher: Searcher, query: str) -> str:
    """Name the conversations and sources that match. None of their text is in the answer."""
    if not searcher.store.home.archive.exists() or "*" in query:
        return ""
    names: list[str] = []
    with contextlib.suppress(*FAILURES):  # such as a rule against reading them
        said = _in_other_conversations(searcher, query, _EACH + 1)
        names += (f"conversation {each.key}" for each in said)
    with contextlib.suppress(*FAILURES):
        found = search_documents(searcher, query, ArchiveFilter(), _EACH)
        names += (f"documents of {each.source}" for each in found.passages)
    return ", ".join(dict.fromkeys(names))


def passages_for(
    searcher: Searcher, occasion: Occasion, counts: tuple[int, int], known: Collection[str]
) -> list[Passage]:
    """Return passages for a prompt, up to `counts` (documents, conversations). Skip on errors."""
    (documents, conversations), passages = counts, list[Passage]()
    prompt, terms, session = occasion.text, occasion.terms, searcher.principal.session

    def fits(passage: Passage) -> bool:
        has_most_words = len(terms) > 1 and passage.share_of(terms) >= _MOST_WORDS
        return passage.cosine >= _CLOSE or has_most_words

    def take(found: Iterable[Passage], most: int) -> None:
        chosen = [each for each in list(filter(fits, found))[:most] if each.id not in known]
        searcher.store.sessions.record_taints(session, (each for p in chosen for each in p.taints))
        passages.extend(chosen)

    troubles = (FleetMemoryError, TimeoutError, sqlite3.Error)
    if documents:
        with contextlib.suppress(*troubles):
            found = search_documents(searcher, prompt, ArchiveFilter(), documents * 2)
            take(found.passages, documents)
    if conversations:
        with contextlib.suppress(*troubles):
            take(_in_other_conversations(searcher, prompt, conversations + 3), conversations)
    return passages


def _in_other_conversations(searcher: Searcher, query: str, most: int) -> list[Passage]:
    said = History(searcher, ArchiveFilter()).search(query, most, most)
    return [each for each in said if each.key != searcher.principal.session]
