"""Carrying out the user's answer to a question about a held change."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.mcp.question import Answer
from fleet_memory.policy.approval import PendingProposal, Review
from fleet_memory.recall.frame import inert
from fleet_memory.store.activity import Activity, ActivityKind
from fleet_memory.store.store import Store


def decide(store: Store, env: Mapping[str, str], pending: PendingProposal, answer: Answer) -> str:
    """Apply the user's answer to a held change, and return the text for the model."""
    review = Review(store, pending.proposal.kind)
    if answer == "no":
        review.reject(pending)
        return "The user said no, so nothing was changed. Do not retry, and do not work around it."
    activity, lines = Activity(store.db, pending.proposal.author.session), ["The user approved."]
    for step, memory in review.approve(pending):
        is_kept = step.content is not None
        activity.record(ActivityKind.SAVE if is_kept else ActivityKind.FORGET, [memory.id])
        verb = "Saved" if is_kept else "Forgot"
        lines.append(f"{verb} {memory.name} ({memory.scope}, revision {memory.revision}).")
    if answer == "trust":
        lines.append(_trust(store, env, pending))
    return inert(" ".join(lines))


def _trust(store: Store, env: Mapping[str, str], pending: PendingProposal) -> str:
    from fleet_memory.adapters.manager import Plugins  # settings are slow to import
    from fleet_memory.app.settings import trust_sources
    from fleet_memory.runtime import Runtime

    try:
        with Runtime(store.home, env, None, Plugins()) as runtime:
            trust_sources(runtime, pending.proposal.sources)
    except (FleetMemoryError, OSError) as error:
        return f"Tell them that {pending.source_names} could not be trusted: {describe(error)}"
    return f"They now trust {pending.source_names}."
