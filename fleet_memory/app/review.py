"""The one queue of held changes and tidy-up suggestions, and the user's word on them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from fleet_memory.capture.learning import expired_suggestions
from fleet_memory.core import clock
from fleet_memory.core.errors import NotFound
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.records import ProposalKind
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.approval import PendingProposal, ProposalStep, Review
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta

_CAPTURE_DAYS = 30


def waiting(
    runtime: Runtime, kind: ProposalKind, names: Sequence[str] = (), session: str = ""
) -> list[PendingProposal]:
    """Return the named proposals, or else all, that this session or else any has made."""
    inbox = Review(runtime.store, kind)
    named = {
        each.proposal.id: each for each in (_picked(runtime, inbox, kind, name) for name in names)
    }
    found = list(named.values()) or inbox.pending()
    expired = _expired(runtime, kind)
    return [
        each
        for each in found
        if each.proposal.author.session.startswith(session) and each.id not in expired
    ]


def _picked(runtime: Runtime, inbox: Review, kind: ProposalKind, name: str) -> PendingProposal:
    try:
        return inbox.pick(name)
    except NotFound:
        if kind is not ProposalKind.HELD:
            raise
        return Review(runtime.store, ProposalKind.CORRECTION).pick(name)  # `review` has both


def waiting_ids(runtime: Runtime, kind: ProposalKind) -> list[str]:
    expired = _expired(runtime, kind)
    return [each for each in runtime.store.proposals.ids(kind) if each not in expired]


def _expired(runtime: Runtime, kind: ProposalKind) -> list[str]:
    return expired_suggestions(runtime.store) if kind is ProposalKind.CORRECTION else []


def recent_captures(runtime: Runtime) -> list[Memory]:
    """Return what was lately kept in the user's own words and not yet looked at, newest first."""
    kept, since = runtime.store.get(meta.CAPTURES_KEPT), clock.now() - _CAPTURE_DAYS * clock.DAY
    found = (m for m in runtime.store.captures.memories() if m.id not in kept and m.created > since)
    return sorted(found, key=lambda memory: -memory.created)


def keep_capture(runtime: Runtime, memory_id: str) -> None:
    """Take a captured memory out of Review. It was in use already, and stays as it is."""
    store = runtime.store
    with store.transaction():
        kept = {*store.get(meta.CAPTURES_KEPT), memory_id}
        store.put(
            meta.CAPTURES_KEPT, [m.id for m in runtime.store.captures.memories() if m.id in kept]
        )


def proposal_by_id(runtime: Runtime, proposal_id: str) -> PendingProposal | None:
    proposal = runtime.store.proposals.get(proposal_id)
    return Review(runtime.store, proposal.kind).get(proposal_id) if proposal else None


def require_approver(runtime: Runtime) -> None:
    runtime.require_the_user("approves a change")


def approve_proposal(
    runtime: Runtime, seen: PendingProposal, overwrite: bool = False, trust: bool = False
) -> list[tuple[ProposalStep, Memory]]:
    """Apply just what the user has seen, and if asked trust the sources that it was held for."""
    require_approver(runtime)
    applied = Review(runtime.store, seen.proposal.kind).approve(seen, overwrite)
    if trust and seen.proposal.sources:
        from fleet_memory.app.settings import trust_sources

        trust_sources(runtime, seen.proposal.sources)
    return applied


def reject_proposal(runtime: Runtime, seen: PendingProposal) -> None:
    Review(runtime.store, seen.proposal.kind).reject(seen)


def is_from_here(runtime: Runtime, pending: PendingProposal) -> bool:
    """Return whether a proposal belongs to the current project.

    A change to user scope belongs to the project of the session that made it.
    """
    store, here, about = runtime.store, runtime.principal(), pending.proposal
    scope_refs = {change.scope_ref for change in about.changes}
    shared = {
        scope_ref for scope_ref in scope_refs if scope_ref.scope in (Scope.PROJECT, Scope.TEAM)
    }
    if shared:
        return shared <= set(View(store, here).scope_refs())
    sessions = store.sessions.find(about.author.session) if about.author.session else []
    folders = {find_checkout(Path(each.folder)).root for each in sessions if each.folder}
    return not folders or bool(here.checkout and here.checkout.root in folders)
