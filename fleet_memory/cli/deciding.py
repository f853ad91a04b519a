"""Showing proposals and taking the user's word on them, for `review` and `tidy`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import typer

from fleet_memory.cli.invocation import Invocation
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.store.proposals import Kind
from fleet_memory.upkeep.review import Pending, Review

Names = Annotated[list[str] | None, typer.Argument(help="Ids, or memories' names.")]
Everything = Annotated[bool, typer.Option("--all", help="Every one that is waiting.")]
_JSON_KEYS = {Kind.HELD: "held", Kind.TIDY: "suggestions"}


def show(
    call: Invocation, kind: Kind, names: Sequence[str] | None, session: str = "", asks: bool = False
) -> None:
    """With `asks`, at a terminal, goes through them one by one."""
    with call.runtime(create=False) as runtime:
        inbox = Review(runtime.store, kind)
        chosen = _chosen(inbox, names, session)
        if asks and chosen and call.can_ask and not call.as_json:
            _carry_out(call, inbox, _asked(call, chosen), False)
        else:
            lines = [line for each in chosen for line in proposal_lines(each)]
            listing = {_JSON_KEYS[kind]: [each.to_json() for each in chosen]}
            call.result(listing, lines or ["Nothing is waiting."])


def decide(
    call: Invocation,
    kind: Kind,
    is_approved: bool,
    names: Sequence[str] | None,
    everything: bool,
    session: str = "",
    overwrite: bool = False,
) -> None:
    if bool(names) == bool(everything or session):
        raise typer.BadParameter("Either name what to decide on, or give --all.")
    with call.runtime(create=False) as runtime:
        inbox = Review(runtime.store, kind)
        decisions = ((each, is_approved) for each in _chosen(inbox, names, session))
        done = _carry_out(call, inbox, decisions, overwrite)
    if done["failed"] and (names or not done["approved"]):
        raise typer.Exit(1)


def _chosen(inbox: Review, names: Sequence[str] | None, session: str) -> list[Pending]:
    named = {each.proposal.id: each for each in map(inbox.pick, names or ())}
    chosen = list(named.values()) or inbox.pending()
    return [each for each in chosen if each.proposal.author.session.startswith(session)]


def _carry_out(
    call: Invocation, inbox: Review, decisions: Iterable[tuple[Pending, bool]], overwrite: bool
) -> dict[str, list[str]]:
    done: dict[str, list[str]] = {"approved": [], "rejected": [], "failed": []}
    for each, is_approved in decisions:
        try:
            inbox.approve(each, overwrite) if is_approved else inbox.reject(each)
            done["approved" if is_approved else "rejected"].append(each.proposal.id)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {each.proposal.id}: {error}")
            done["failed"].append(each.proposal.id)
    call.result(done, [", ".join(f"{len(ids)} {word}" for word, ids in done.items()) + "."])
    return done


def _asked(call: Invocation, pending: Sequence[Pending]) -> Iterator[tuple[Pending, bool]]:
    question = "y approve, n reject, s skip, A approve the rest, R reject the rest, q quit"
    for position, each in enumerate(pending):
        call.say(f"[{position + 1}/{len(pending)}]", *proposal_lines(each))
        while (answer := typer.prompt(question, "s", err=True).strip()) not in tuple("ynsARq"):
            pass
        if answer in "yn":
            yield each, answer == "y"
        elif answer != "s":
            yield from ((rest, answer == "A") for rest in pending[position:] if answer != "q")
            return


def proposal_lines(pending: Pending) -> Iterator[str]:
    about = pending.proposal
    yield f"{about.id}  {pending.title}"
    yield f"  by {about.author.credit}, {clock.age(about.at)}: {about.reason}"
    yield from (f"  found: {line}" for line in about.evidence)
    if pending.is_outdated:
        yield "  ! The memory has changed since. This is the diff from how it is now."
    for step in pending.steps:
        yield from (f"    {line}" for line in step.diff.splitlines())
