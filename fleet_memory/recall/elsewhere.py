"""Saying where else a query matches, when no memory does."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from fleet_memory.core.archive_records import ArchiveFilter
from fleet_memory.core.failures import FAILURES
from fleet_memory.recall.document_search import search_documents
from fleet_memory.recall.history import History
from fleet_memory.recall.hybrid import Timeouts
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_EACH = 3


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
