"""One inbox: held changes, conflicts, lint's findings and the model's suggestions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import InvalidInput, NotFound, Outdated
from fleet_memory.core.ids import digest
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.sharing.conflicts import resolutions, revert_resolution
from fleet_memory.store.proposals import Kind, Proposals
from fleet_memory.store.store import Store
from fleet_memory.switch.conflicts import Conflict, Keep, find_conflicts, resolve
from fleet_memory.transfer.plan import Progress
from fleet_memory.upkeep.findings import Finding, settle_findings
from fleet_memory.upkeep.lint import Lint
from fleet_memory.upkeep.review import Review
from fleet_memory.upkeep.tidy import tidy_now
from fleet_memory.web.console.outcomes import Go, Outcome, Show
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.records import record_of
from fleet_memory.web.console.surveys import Survey
from fleet_memory.web.console.visit import Routes, Visit

routes = Routes()

_EACH_PAGE = 10


class _Linted(NamedTuple):
    by_memory: dict[str, list[Finding]]
    unchecked: list[Attention]


def _undismissed_findings(runtime: Runtime) -> _Linted:
    query = "SELECT memory_id, kind, subject FROM marks WHERE dismissed"
    dismissed, found = set(runtime.store.db.execute(query)), defaultdict(list)
    lint = Lint(runtime, None)
    for finding in lint.findings:
        if finding.mark.key not in dismissed:
            found[finding.memory.id].append(finding)
    return _Linted(dict(found), lint.attention)


_CONFLICTS = Survey(find_conflicts, seconds=10)
_FINDINGS = Survey(_undismissed_findings, seconds=60)


@routes.page("/review")
def review(visit: Visit) -> Outcome:
    proposals = Proposals(visit.store.db)
    conflicts, findings = visit.survey(_CONFLICTS), visit.survey(_FINDINGS)
    linted = findings.value or _Linted({}, [])
    waiting: dict[str, Sequence[Any]] = {
        "held": proposals.ids(Kind.HELD),
        "conflicts": conflicts.value or (),
        "tidy": proposals.ids(Kind.TIDY),
        "lint": list(linted.by_memory.values()),
    }
    kinds = [visit["kind"]] if visit["kind"] in waiting else list(waiting)
    entries = [(kind, each) for kind in kinds for each in waiting[kind]]
    listed = paged(entries, visit.number("page", 1), _EACH_PAGE)
    current = ((kind, _as_it_is_now(visit.store, kind, each)) for kind, each in listed.items)
    values = {
        "counts": {kind: len(each) for kind, each in waiting.items()},
        "listed": listed._replace(items=[entry for entry in current if entry[1]]),
        "surveys": [conflicts, findings],
        "unchecked": linted.unchecked if "lint" in kinds else [],
        "fingerprint": _fingerprint,
    }
    return Show("review", values)


@routes.page("/review/resolved")
def resolved(visit: Visit) -> Outcome:
    listed = paged(resolutions(visit.store), visit.number("page", 1), _EACH_PAGE)
    return Show("resolved", {"listed": listed})


@routes.action("/review/proposals/{id}")
def decide(visit: Visit) -> Outcome:
    proposal = Proposals(visit.store.db).get(visit["id"])
    inbox = Review(visit.store, proposal.kind if proposal else Kind.HELD)
    if (pending := inbox.get(visit["id"])) is None:
        raise NotFound("That is no longer waiting.")
    if pending.fingerprint != visit["seen"]:
        raise Outdated("That has changed since it was shown. Look at it again.")
    if visit["decision"] == "reject":
        inbox.reject(pending)
        return visit.back(f"Rejected: {pending.title}.")
    if visit["decision"] != "approve":
        raise InvalidInput("Approve or reject it.")
    inbox.approve(pending, overwrite=pending.is_outdated)  # the page has said that it is
    return visit.back(f"Approved: {pending.title}.")


@routes.action("/review/conflicts/{id}")
def settle(visit: Visit) -> Outcome:
    if visit["keep"] not in list(Keep):
        raise InvalidInput("Keep ours, theirs or both.")

    def work(runtime: Runtime, _: Progress) -> Go:
        conflict = next((c for c in find_conflicts(runtime) if c.id == visit["id"]), None)
        if conflict is None or _fingerprint(conflict) != visit["seen"]:
            raise Outdated("That conflict has changed or is gone. Look at it again.")
        resolve(runtime, conflict, Keep(visit["keep"]))
        return visit.back(f"Resolved {conflict.name}: kept {visit['keep']}.")

    return visit.start("Resolving the conflict", work)


@routes.action("/review/resolved/{id}")
def revert(visit: Visit) -> Outcome:
    other = revert_resolution(visit.store, visit["id"])
    return visit.back(f"This device's text is back, and the other one's is in {other.name}.")


@routes.action("/review/findings/{id}")
def judge(visit: Visit) -> Outcome:
    name, linted = record_of(visit).memory.name, visit.survey(_FINDINGS).value
    findings = linted.by_memory if linted else {}
    if visit["id"] not in findings:
        raise NotFound(f"Lint finds nothing in {name} any more.")
    is_dismissed = visit["decision"] == "dismiss"
    settle_findings(visit.store, findings[visit["id"]], is_dismissed)
    return visit.back(f"Dismissed for {name}." if is_dismissed else f"{name} is marked as suspect.")


@routes.action("/review/tidy")
def run_tidy_up(visit: Visit) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Go:
        result = tidy_now(runtime)
        made = f"{counted(len(result.suggested), 'new suggestion')}. {result.stopped}"
        return Go("/review?kind=tidy", made.strip())

    return visit.start("Asking the model for suggestions", work)


def _fingerprint(conflict: Conflict) -> str:
    return digest(conflict.diff)[:16]


def _as_it_is_now(store: Store, kind: str, entry: Any) -> Any:
    """Nothing, if it was settled after the survey that found it."""
    if kind in list(Kind):
        return Review(store, Kind(kind)).get(entry)
    if kind == "conflicts":
        return entry
    record = store.records.get(entry[0].memory.id)
    is_current = record and record.memory.revision == entry[0].memory.revision
    return entry if is_current else None
