"""Showing proposals and applying the user's decisions on them, for `review` and `tidy`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from fleet_memory.app.settings import trust_sources
from fleet_memory.cli.invocation import Invocation
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError, NotAllowed
from fleet_memory.core.memory import Scope
from fleet_memory.core.records import ProposalKind
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.approval import PendingProposal, Review
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.switch.diagnostics import owed_while_off

Names = Annotated[list[str] | None, typer.Argument(help="Ids, or memories' names.")]
Everything = Annotated[bool, typer.Option("--all", help="Every one of this project.")]
Everywhere = Annotated[bool, typer.Option("--all-projects", help="Every one of every project.")]
_JSON_KEYS = {ProposalKind.HELD: "held", ProposalKind.TIDY: "suggestions"}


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
        inbox = Review(runtime.store, kind)
        chosen = _chosen(inbox, names, session)
        if asks and chosen and call.can_ask and not call.as_json:
            if kind is ProposalKind.HELD:
                _refuse_an_agents_shell(runtime)
            _carry_out(call, runtime, inbox, _asked(call, chosen), False)
        else:
            lines = [line for each in chosen for line in proposal_lines(each)]
            listing = {_JSON_KEYS[kind]: [each.to_json() for each in chosen]}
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
        if is_approved and kind is ProposalKind.HELD:
            _refuse_an_agents_shell(runtime)
        inbox = Review(runtime.store, kind)
        waiting = chosen = _chosen(inbox, names, session)
        if everything and not (everywhere or session):
            chosen = [each for each in waiting if _is_from_here(runtime, each)]
        if others := len(waiting) - len(chosen):
            call.warn(f"Left waiting: {others:,} of other projects. --all-projects takes them too.")
        decisions = (Decision(each, is_approved, trust) for each in chosen)
        done = _carry_out(call, runtime, inbox, decisions, overwrite)
    if done["failed"] and (names or not done["approved"]):
        raise typer.Exit(1)


def _is_from_here(runtime: Runtime, pending: PendingProposal) -> bool:
    """Return whether a proposal belongs to the current project.

    A change to user scope belongs to the project of the session that made it.
    """
    store, here, about = runtime.store, runtime.principal(), pending.proposal
    places = {change.place for change in about.changes}
    shared = {place for place in places if place.scope in (Scope.PROJECT, Scope.TEAM)}
    if shared:
        return shared <= set(View(store, here).places())
    sessions = store.sessions.find(about.author.session) if about.author.session else []
    folders = {find_checkout(Path(each.folder)).root for each in sessions if each.folder}
    return not folders or bool(here.checkout and here.checkout.root in folders)


def _refuse_an_agents_shell(runtime: Runtime) -> None:
    """Raise `NotAllowed` inside an agent's shell, so that a model cannot approve a held change."""
    for agent in runtime.plugins.agents.values():
        if runtime.env.get(agent.dialect.shell_variable):
            raise NotAllowed(
                f"Only the user approves a held change, and this runs inside {agent.title}. "
                "They can run it in a terminal of their own."
            )


def _chosen(inbox: Review, names: Sequence[str] | None, session: str) -> list[PendingProposal]:
    named = {each.proposal.id: each for each in map(inbox.pick, names or ())}
    chosen = list(named.values()) or inbox.pending()
    return [each for each in chosen if each.proposal.author.session.startswith(session)]


def _carry_out(
    call: Invocation,
    runtime: Runtime,
    inbox: Review,
    decisions: Iterable[Decision],
    overwrite: bool,
) -> dict[str, list[str]]:
    done: dict[str, list[str]] = {"approved": [], "rejected": [], "failed": []}
    trusted: list[str] = []
    lines = []
    for each, is_approved, is_trusted in decisions:
        try:
            inbox.approve(each, overwrite) if is_approved else inbox.reject(each)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {each.proposal.id}: {error}")
            done["failed"].append(each.proposal.id)
            continue
        done["approved" if is_approved else "rejected"].append(each.proposal.id)
        places = ", ".join(dict.fromkeys(step.where for step in each.steps))
        lines.append(f"{'Approved' if is_approved else 'Rejected'}: {each.title} ({places})")
        if is_trusted and each.proposal.sources:
            trust_sources(runtime, each.proposal.sources)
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
