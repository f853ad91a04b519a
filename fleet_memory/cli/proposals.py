"""Showing proposals and applying the user's decisions on them, for `review` and `tidy`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, NamedTuple

import typer

from fleet_memory.app.review import (
    approve_proposal,
    is_from_here,
    reject_proposal,
    require_approver,
    waiting,
)
from fleet_memory.cli.invocation import Invocation
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.records import ProposalKind
from fleet_memory.policy.approval import PendingProposal
from fleet_memory.runtime import Runtime
from fleet_memory.switch.diagnostics import owed_while_off

Names = Annotated[list[str] | None, typer.Argument(help="Ids, or memories' names.")]
Everything = Annotated[bool, typer.Option("--all", help="Every one of this project.")]
Everywhere = Annotated[bool, typer.Option("--all-projects", help="Every one of every project.")]
_JSON_KEYS = {
    ProposalKind.HELD: "held",
    ProposalKind.TIDY: "suggestions",
    ProposalKind.CORRECTION: "suggestions",
}


class Decision(NamedTuple):
    pending: PendingProposal
    is_approved: bool
    is_trusted: bool = False


def show(
    call: Invocation,
    kind: ProposalKind,
    names: Sequence[str] | None,
    session: str = "",
    asks: bool = False,
) -> None:
    """List the pending proposals. With `asks`, at a terminal, ask about each in turn instead."""
    with call.runtime(create=False) as runtime:
        chosen = waiting(runtime, kind, names or (), session)
        if kind is ProposalKind.HELD and not names:
            chosen += waiting(runtime, ProposalKind.CORRECTION, (), session)
        if asks and chosen and call.can_ask and not call.as_json:
            require_approver(runtime)
            _carry_out(call, runtime, _asked(call, chosen), False)
        else:
            lines = [line for each in chosen for line in proposal_lines(each)]
            kinds = [kind, *[ProposalKind.CORRECTION] * (kind is ProposalKind.HELD)]
            listing = {
                _JSON_KEYS[k]: [e.to_json() for e in chosen if e.proposal.kind is k] for k in kinds
            }
            call.result(listing, lines or ["Nothing is waiting."])


def decide(
    call: Invocation,
    kind: ProposalKind,
    is_approved: bool,
    names: Sequence[str] | None,
    everything: bool,
    session: str = "",
    overwrite: bool = False,
    trust: bool = False,
    everywhere: bool = False,
) -> None:
    if bool(names) == bool(everything or everywhere or session):
        raise typer.BadParameter("Either name what to decide on, or give --all.")
    with call.runtime(create=False) as runtime:
        if is_approved:
            require_approver(runtime)

        found = chosen = waiting(runtime, kind, names or (), session)
        if everything and not (everywhere or session):
            chosen = [each for each in found if is_from_here(runtime, each)]
        if others := len(found) - len(chosen):
            call.warn(f"Left waiting: {others:,} of other projects. --all-projects takes them too.")
        decisions = (Decision(each, is_approved, trust) for each in chosen)
        done = _carry_out(call, runtime, decisions, overwrite)
    if done["failed"] and (names or not done["approved"]):
        raise typer.Exit(1)


def _carry_out(
    call: Invocation,
    runtime: Runtime,
    decisions: Iterable[Decision],
    overwrite: bool,
) -> dict[str, list[str]]:
    done: dict[str, list[str]] = {"approved": [], "rejected": [], "failed": []}
    trusted: list[str] = []
    lines = []
    for each, is_approved, is_trusted in decisions:
        try:
            if is_approved:
                approve_proposal(runtime, each, overwrite, is_trusted)
            else:
                reject_proposal(runtime, each)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {each.proposal.id}: {error}")
            done["failed"].append(each.proposal.id)
            continue
        done["approved" if is_approved else "rejected"].append(each.proposal.id)
        lines.append(f"{'Approved' if is_approved else 'Rejected'}: {each.title}")
        if is_trusted and each.proposal.sources:
            trusted += (entry for _, entry in each.proposal.sources if entry not in trusted)
        elif is_trusted:
            call.warn(f"fleet-memory: {each.proposal.id}: no source of it has a name to trust.")
    if done["approved"]:
        call.warn(*(item.message for item in owed_while_off(runtime)))
    lines += [", ".join(f"{len(ids)} {word}" for word, ids in done.items()) + "."]
    lines += [f"Now trusted: {', '.join(trusted)}."] if trusted else []
    call.result(done | ({"trusted": trusted} if trusted else {}), lines)
    return done


def _asked(call: Invocation, pending: Sequence[PendingProposal]) -> Iterator[Decision]:
    others = "n reject, s skip, A approve the rest, R reject the rest, q quit"
    for position, each in enumerate(pending):
        call.say(f"[{position + 1}/{len(pending)}]", *proposal_lines(each))
        trust = f"t approve and trust {each.source_names}, " if each.source_names else ""
        keys = tuple("ynsARq" + trust[:1])
        while (
            answer := typer.prompt(f"y approve, {trust}{others}", "s", err=True).strip()
        ) not in keys:
            pass
        if answer in "ynt":
            yield Decision(each, answer != "n", answer == "t")
        elif answer != "s":
            yield from (
                Decision(rest, answer == "A") for rest in pending[position:] if answer != "q"
            )
            return


def proposal_lines(pending: PendingProposal) -> Iterator[str]:
    about = pending.proposal
    yield f"{about.id}  {pending.title}"
    yield f"  by {about.author.credit}, {clock.age(about.at)}: {about.reason}"
    yield from (f"  found: {line}" for line in about.evidence)
    if pending.source_names:
        yield f"  `review approve {about.id} --trust` also trusts {pending.source_names}."
    if pending.is_outdated:
        yield "  ! The memory has changed since. This is the diff from how it is now."
    for step in pending.steps:
        yield from (f"    {line}" for line in step.diff.splitlines())
