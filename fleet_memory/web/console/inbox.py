"""All that waits in Review, by kind. The page and the count beside its link both come from here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from fleet_memory.app.conflicts import find_conflicts
from fleet_memory.app.lint import Linted, undismissed_findings
from fleet_memory.app.review import recent_captures, waiting_ids
from fleet_memory.core.attention import Attention
from fleet_memory.core.records import ProposalKind
from fleet_memory.web.console.query_cache import CachedQuery, CachedResult
from fleet_memory.web.console.request import Request

CONFLICTS = CachedQuery(find_conflicts, seconds=10)
FINDINGS = CachedQuery(undismissed_findings, seconds=60)


class Inbox(NamedTuple):
    waiting: dict[str, Sequence[Any]]
    queries: list[CachedResult[Any]]
    unchecked: list[Attention]

    @property
    def counts(self) -> dict[str, int]:
        return {kind: len(each) for kind, each in self.waiting.items()}


def inbox(request: Request, waits: bool = True) -> Inbox:
    """Without `waits`, conflicts and lint's findings are as they were last worked out."""
    conflicts, findings = request.cached(CONFLICTS, waits), request.cached(FINDINGS, waits)
    linted = findings.value or Linted({}, [])
    waiting: dict[str, Sequence[Any]] = {
        "held": waiting_ids(request.runtime, ProposalKind.HELD),
        "correction": waiting_ids(request.runtime, ProposalKind.CORRECTION),
        "captured": recent_captures(request.runtime),
        "conflicts": conflicts.value or (),
        "tidy": waiting_ids(request.runtime, ProposalKind.TIDY),
        "lint": list(linted.by_memory.values()),
    }
    return Inbox(waiting, [conflicts, findings], linted.unchecked)
