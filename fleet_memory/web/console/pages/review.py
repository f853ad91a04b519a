"""One inbox: held changes, conflicts, lint's findings and the model's suggestions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from fleet_memory.app.conflicts import Conflict, Keep, find_conflicts, resolve
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import InvalidInput, NotFound, Outdated
from fleet_memory.core.ids import digest
from fleet_memory.core.records import ProposalKind
from fleet_memory.core.text import counted
from fleet_memory.policy.approval import Review
from fleet_memory.runtime import Runtime
from fleet_memory.store.marks import Marks
from fleet_memory.store.proposals import Proposals
from fleet_memory.store.store import Store
from fleet_memory.sync.conflicts import resolutions, revert_resolution
from fleet_memory.transfer.plan import Progress
from fleet_memory.upkeep.findings import Finding, settle_findings
from fleet_memory.upkeep.lint import Lint
from fleet_memory.upkeep.tidy import tidy_now
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.paging import paged
from fleet_memory.web.console.query_cache import CachedQuery
from fleet_memory.web.console.records import record_of
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_EACH_PAGE = 10


class _Linted(NamedTuple):
    by_memory: dict[str, list[Finding]]
    unchecked: list[Attention]


def _undismissed_findings(runtime: Runtime) -> _Linted:
    dismissed = {mark.key for mark in Marks(runtime.store.db).all() if mark.dismissed}
    found = defaultdict(list)
    lint = Lint(runtime, None)
    for finding in lint.findings:
        if finding.mark.key not in dismissed:
            found[finding.memory.id].append(finding)
    return _Linted(dict(found), lint.attention)


_CONFLICTS = CachedQuery(find_conflicts, seconds=10)
_FINDINGS = CachedQuery(_undismissed_findings, seconds=60)


@routes.page("/review")
def review(request: Request) -> Outcome:
    proposals = Proposals(request.store.db)
    conflicts, findings = request.cached(_CONFLICTS), request.cached(_FINDINGS)
    linted = findings.value or _Linted({}, [])
    waiting: dict[str, Sequence[Any]] = {
        "held": proposals.ids(ProposalKind.HELD),
        "conflicts": conflicts.value or (),
        "tidy": proposals.ids(ProposalKind.TIDY),
        "lint": list(linted.by_memory.values()),
    }
    kinds = [request["kind"]] if request["kind"] in waiting else list(waiting)
    entries = [(kind, each) for kind in kinds for each in waiting[kind]]
    listed = paged(entries, request.number("page", 1), _EACH_PAGE)
    current = ((kind, _as_it_is_now(request.store, kind, each)) for kind, each in listed.items)
    values = {
        "counts": {kind: len(each) for kind, each in waiting.items()},
        "listed": listed._replace(items=[entry for entry in current if entry[1]]),
        "queries": [conflicts, findings],
        "unchecked": linted.unchecked if "lint" in kinds else [],
        "fingerprint": _fingerprint,
    }
    return Render("review", values)


@routes.page("/review/resolved")
def resolved(request: Request) -> Outcome:
    listed = paged(resolutions(request.store), request.number("page", 1), _EACH_PAGE)
    return Render("resolved", {"listed": listed})


@routes.action("/review/proposals/{id}")
def decide(request: Request) -> Outcome:
    proposal = Proposals(request.store.db).get(request["id"])
    inbox = Review(request.store, proposal.kind if proposal else ProposalKind.HELD)
    if (pending := inbox.get(request["id"])) is None:
        raise NotFound("That is no longer waiting.")
    if pending.fingerprint != request["seen"]:
        raise Outdated("That has changed since it was shown. Look at it again.")
    if request["decision"] == "reject":
        inbox.reject(pending)
        return request.back(f"Rejected: {pending.title}.")
    if request["decision"] != "approve":
        raise InvalidInput("Approve or reject it.")
    inbox.approve(pending, overwrite=pending.is_outdated)  # the page has said that it is
    return request.back(f"Approved: {pending.title}.")


@routes.action("/review/conflicts/{id}")
def settle(request: Request) -> Outcome:
    if request["keep"] not in list(Keep):
        raise InvalidInput("Keep ours, theirs or both.")

    def work(runtime: Runtime, _: Progress) -> Redirect:
        conflict = next((c for c in find_conflicts(runtime) if c.id == request["id"]), None)
        if conflict is None or _fingerprint(conflict) != request["seen"]:
            raise Outdated("That conflict has changed or is gone. Look at it again.")
        resolve(runtime, conflict, Keep(request["keep"]))
        return request.back(f"Resolved {conflict.name}: kept {request['keep']}.")

    return request.start("Resolving the conflict", work)


@routes.action("/review/resolved/{id}")
def revert(request: Request) -> Outcome:
    other = revert_resolution(request.store, request["id"])
    return request.back(f"This device's text is back, and the other one's is in {other.name}.")


@routes.action("/review/findings/{id}")
def judge(request: Request) -> Outcome:
    name, linted = record_of(request).memory.name, request.cached(_FINDINGS).value
    findings = linted.by_memory if linted else {}
    if request["id"] not in findings:
        raise NotFound(f"Lint finds nothing in {name} any more.")
    is_dismissed = request["decision"] == "dismiss"
    settle_findings(request.store, findings[request["id"]], is_dismissed)
    return request.back(
        f"Dismissed for {name}." if is_dismissed else f"{name} is marked as suspect."
    )


@routes.action("/review/tidy")
def run_tidy_up(request: Request) -> Outcome:
    def work(runtime: Runtime, _: Progress) -> Redirect:
        result = tidy_now(runtime)
        made = f"{counted(len(result.suggested), 'new suggestion')}. {result.stopped}"
        return Redirect("/review?kind=tidy", made.strip())

    return request.start("Asking the model for suggestions", work)


def _fingerprint(conflict: Conflict) -> str:
    return digest(conflict.diff)[:16]


def _as_it_is_now(store: Store, kind: str, entry: Any) -> Any:
    """Return the inbox entry as it is now, or None if it was settled since it was listed."""
    if kind in list(ProposalKind):
        return Review(store, ProposalKind(kind)).get(entry)
    if kind == "conflicts":
        return entry
    record = store.records.get(entry[0].memory.id)
    is_current = record and record.memory.revision == entry[0].memory.revision
    return entry if is_current else None
