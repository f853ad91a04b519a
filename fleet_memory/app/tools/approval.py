"""Carrying out the user's answer to a question about a held change."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.app.review_kinds import approve_proposal, reject_proposal
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.records import ActivityKind
from fleet_memory.platform.home import Home
from fleet_memory.policy.approval import PendingProposal
from fleet_memory.recall.frame import inert
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import OWNER


def decide(home: Home, env: Mapping[str, str], pending: PendingProposal, answer: str) -> str:
    """Apply the answer `yes`, `no` or `trust`, and return what the model is told."""
    with Runtime(home, env, OWNER, by_the_user=True) as runtime:
        if answer == "no":
            reject_proposal(runtime, pending)
            return (
                "The user said no, so nothing was changed. Do not retry, and do not work around it."
            )
        activity, lines = (
            runtime.store.activity(pending.proposal.author.session),
            ["The user approved."],
        )
        for step, memory in approve_proposal(runtime, pending):
            is_kept = step.content is not None
            activity.record(ActivityKind.SAVE if is_kept else ActivityKind.FORGET, [memory.id])
            verb = "Saved" if is_kept else "Forgot"
            lines.append(f"{verb} {memory.name} ({memory.scope}, revision {memory.revision}).")
        if answer == "trust":
            lines.append(_trust(runtime, pending))
    return inert(" ".join(lines))


def _trust(runtime: Runtime, pending: PendingProposal) -> str:
    from fleet_memory.app.settings import trust_sources  # settings are slow to import

    try:
        trust_sources(runtime, pending.proposal.sources)
    except (FleetMemoryError, OSError) as error:
        return f"Tell them that {pending.source_names} could not be trusted: {describe(error)}"
    return f"They now trust {pending.source_names}."
