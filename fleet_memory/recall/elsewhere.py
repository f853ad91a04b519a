"""Looking beyond the memories, in documents and conversations: for a pack, or after a miss."""

import contextlib
import sqlite3
from collections.abc import Collection, Iterable, Mapping

from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.errors import FAILURES, FleetMemoryError
from fleet_memory.recall.document_search import search_documents
from fleet_memory.recall.history import History
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.recall.passages import Passage
from fleet_memory.recall.relevance import Occasion
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_EACH = 3
_CLOSE = 0.45
_MOST_WORDS = 0.6


def matches_elsewhere(
    store: Store, principal: Principal, env: Mapping[str, str], query: str, timeout: Timeouts
) -> str:
    """Name the conversations and sources that match. None of their text is in the answer."""
    if not store.home.archive.exists() or "*" in query:
        return ""
    names, here = list[str](), ArchiveFilter()
    with contextlib.suppress(*FAILURES):  # such as a rule against reading them
        said = History(store, principal, env, here).search(query, _EACH + 1, _EACH + 1, timeout)
        names += (f"conversation {each.key}" for each in said if each.key != principal.session)
    with contextlib.suppress(*FAILURES):
        found = search_documents(store, principal, env, query, here, _EACH, timeout)
        names += (f"documents of {each.source}" for each in found.passages)
    return ", ".join(dict.fromkeys(names))


def passages_for(
    store: Store,
    principal: Principal,
    env: Mapping[str, str],
    occasion: Occasion,
    counts: tuple[int, int],
    timeout: Timeouts,
    known: Collection[str],
) -> list[Passage]:
    """Return passages for a prompt, up to `counts` (documents, conversations). Skip on errors."""
    (documents, conversations), passages = counts, list[Passage]()
    prompt, terms, here = occasion.text, occasion.terms, ArchiveFilter()

    def fits(passage: Passage) -> bool:
        return passage.cosine >= _CLOSE or (
            len(terms) > 1 and passage.share_of(terms) >= _MOST_WORDS
        )

    def take(found: Iterable[Passage], most: int) -> None:
        chosen = [each for each in list(filter(fits, found))[:most] if each.id not in known]
        store.sessions.record_taints(principal.session, (each for p in chosen for each in p.taints))
        passages.extend(chosen)

    troubles = (FleetMemoryError, TimeoutError, sqlite3.Error)
    if documents:
        with contextlib.suppress(*troubles):
            found = search_documents(store, principal, env, prompt, here, documents * 2, timeout)
            take(found.passages, documents)
    if conversations:
        with contextlib.suppress(*troubles):
            most = conversations + 3
            said = History(store, principal, env, here).search(prompt, most, most, timeout)
            take((each for each in said if each.key != principal.session), conversations)
    return passages
