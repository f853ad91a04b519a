"""One inbox: held changes, captures, conflicts, lint's findings and the model's suggestions."""

from __future__ import annotations

from typing import Any

from fleet_memory.app.browse import record_by_id
from fleet_memory.app.conflicts import (
    Keep,
    find_conflicts,
    resolve,
    resolved_conflicts,
    undo_resolution,
)
from fleet_memory.app.lint import settle_findings
from fleet_memory.app.review import (
    approve_proposal,
    keep_capture,
    proposal_by_id,
    reject_proposal,
)
from fleet_memory.core.errors import InvalidInput, NotFound, Outdated
from fleet_memory.core.paging import paged
from fleet_memory.core.records import ProposalKind
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Progress
from fleet_memory.upkeep.tidy import tidy_now
from fleet_memory.web.console.inbox import FINDINGS, inbox
from fleet_memory.web.console.outcomes import Outcome, Redirect, Render
from fleet_memory.web.console.records import record_of
from fleet_memory.web.console.request import Request, Routes

routes = Routes()

_EACH_PAGE = 10


@routes.page("/review")
def review(request: Request) -> Outcome:
    request.note_listing("/review")
    found = inbox(request)
    waiting = found.waiting
    kinds = [request["kind"]] if request["kind"] in waiting else list(waiting)
    entries = [(kind, each) for kind in kinds for each in waiting[kind]]
    listed = paged(entries, request.number("page", 1), _EACH_PAGE)
    current = ((kind, _refresh_entry(request.runtime, kind, each)) for kind, each in listed.items)
    values = {
        "counts": found.counts,
        "listed": listed._replace(items=[entry for entry in current if entry[1]]),
        "queries": found.queries,
        "unchecked": found.unchecked if "lint" in kinds else [],
    }
    return Render("review", values)


@routes.page("/review/resolved")
def resolved(request: Request) -> Outcome:
    listed = paged(resolved_conflicts(request.runtime), request.number("page", 1), _EACH_PAGE)
    return Render("resolved", {"listed": listed})


@routes.action("/review/proposals/{id}")
def decide(request: Request) -> Outcome:
    if (pending := proposal_by_id(request.runtime, request["id"])) is None:
        raise NotFound("That is no longer waiting.")
    if pending.fingerprint != request["seen"]:
        raise Outdated("That has changed since it was shown. Look at it again.")
    if request["decision"] == "reject":
        reject_proposal(request.runtime, pending)
        return request.back(f"Rejected: {pending.title}.")
    if request["decision"] not in ("approve", "trust"):
        raise InvalidInput("Approve or reject it.")
    trusts = request["decision"] == "trust"
    # The page has said so if it is outdated.
    approve_proposal(request.runtime, pending, pending.is_outdated, trusts)
    trusted = f" Now trusted: {pending.source_names}." if trusts and pending.source_names else ""
    return request.back(f"Approved: {pending.title}.{trusted}")


@routes.action("/review/captured/{id}")
def keep(request: Request) -> Outcome:
    memory = record_of(request).memory
    keep_capture(request.runtime, memory.id)
    return request.back(f"Kept {memory.name}.")


@routes.action("/review/conflicts/{id}")
def settle(request: Request) -> Outcome:
    if request["keep"] not in list(Keep):
        raise InvalidInput("Keep ours, theirs or both.")

    def work(runtime: Runtime, _: Progress) -> Redirect:
        conflict = next((c for c in find_conflicts(runtime) if c.id == request["id"]), None)
        if conflict is None or conflict.fingerprint != request["seen"]:
            raise Outdated("That conflict has changed or is gone. Look at it again.")
        resolve(runtime, conflict, Keep(request["keep"]))
        return request.back(f"Resolved {conflict.name}: kept {request['keep']}.")

    return request.start("Resolving the conflict", work)


@routes.action("/review/resolved/{id}")
def revert(request: Request) -> Outcome:
    other = undo_resolution(request.runtime, request["id"])
    return request.back(f"This device's text is back, and the other one's is in {other.name}.")


@routes.action("/review/findings/{id}")
def judge(request: Request) -> Outcome:
    name, linted = record_of(request).memory.name, request.cached(FINDINGS).value
    findings = linted.by_memory if linted else {}
    if request["id"] not in findings:
        raise NotFound(f"Lint finds nothing in {name} any more.")
    is_dismissed = request["decision"] == "dismiss"
    settle_findings(request.runtime, findings[request["id"]], is_dismissed)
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


def _refresh_entry(runtime: Runtime, kind: str, entry: Any) -> Any:
    """Return the inbox entry as it is now, or None if it was settled since it was listed."""
    if kind in list(ProposalKind):
        return proposal_by_id(runtime, entry)
    if kind in ("conflicts", "captured"):
        return entry
    record = record_by_id(runtime, entry[0].memory.id)
    is_current = record and record.memory.revision == entry[0].memory.revision
    return entry if is_current else None
