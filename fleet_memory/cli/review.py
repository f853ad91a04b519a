"""`review` and `tidy`: what waits for the user's yes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.proposals import Kind
from fleet_memory.upkeep.review import Pending, Review
from fleet_memory.upkeep.tidy import tidy_now

app = typer.Typer()

Names = Annotated[list[str] | None, typer.Argument(help="Ids, or memories' names.")]
Everything = Annotated[bool, typer.Option("--all", help="Every one that is waiting.")]
_JSON_KEYS = {Kind.HELD: "held", Kind.TIDY: "suggestions"}


class ReviewAction(StrEnum):
    LIST = "list"
    APPROVE = "approve"
    REJECT = "reject"


class TidyAction(StrEnum):
    LIST = "list"
    RUN = "run"
    APPROVE = "approve"
    REJECT = "reject"


@command(app, "review")
def review(
    call: Invocation,
    action: Annotated[ReviewAction | None, typer.Argument()] = None,
    names: Names = None,
    everything: Everything = False,
    session: Annotated[str, typer.Option(metavar="ID", help="All of this session's.")] = "",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Approve although the memory has changed since.")
    ] = False,
) -> None:
    """Approve or reject the changes that agents made after reading from outside.

    At a terminal it goes through them one by one.

    Example: fleet-memory review approve --all
    """
    with call.runtime(create=False) as runtime:
        _decide(call, runtime, Kind.HELD, action, names or (), everything, session, overwrite)


@command(app, "tidy")
def tidy_(
    call: Invocation,
    action: Annotated[TidyAction | None, typer.Argument()] = None,
    names: Names = None,
    everything: Everything = False,
) -> None:
    """Have the model suggest edits, merges and retirements, and approve or reject them.

    Example: fleet-memory tidy run
    """
    with call.runtime(create=False) as runtime:
        if action is TidyAction.RUN:
            _run(call, runtime)
        else:
            _decide(call, runtime, Kind.TIDY, action, names or (), everything)


def _run(call: Invocation, runtime: Runtime) -> None:
    result = tidy_now(runtime)
    pending = Review(runtime.store, Kind.TIDY).pending()
    lines = [line for each in pending for line in _lines(each)]
    lines.append(
        f"{counted(len(result.suggested), 'new suggestion')}, {result.kept} left as they are, "
        f"{counted(result.discarded, 'answer')} discarded. Used {result.tokens:,} of "
        f"{runtime.settings.model_tokens:,} tokens."
    )
    lines += [f"{result.left} not looked at. {result.stopped}"] if result.left else []
    call.result(asdict(result) | {"suggestions": [each.to_json() for each in pending]}, lines)
    if result.is_paused:
        raise typer.Exit(1)


def _decide(
    call: Invocation,
    runtime: Runtime,
    kind: Kind,
    action: str | None,
    names: Sequence[str],
    everything: bool,
    session: str = "",
    overwrite: bool = False,
) -> None:
    inbox = Review(runtime.store, kind)
    chosen = list({e.proposal.id: e for e in map(inbox.pick, names)}.values()) or inbox.pending()
    chosen = [each for each in chosen if each.proposal.author.session.startswith(session)]
    if action is None and call.can_ask and not call.as_json and chosen:
        decisions = _asked(call, chosen)
    elif action in (None, "list"):
        lines = [line for each in chosen for line in _lines(each)] or ["Nothing is waiting."]
        return call.result({_JSON_KEYS[kind]: [each.to_json() for each in chosen]}, lines)
    elif names or everything or session:
        decisions = ((each, action == "approve") for each in chosen)
    else:
        raise typer.BadParameter("Name what to decide on, or give --all.")
    done: dict[str, list[str]] = {"approved": [], "rejected": [], "failed": []}
    for each, is_approved in decisions:
        try:
            inbox.approve(each, overwrite) if is_approved else inbox.reject(each)
            done["approved" if is_approved else "rejected"].append(each.proposal.id)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {each.proposal.id}: {error}")
            done["failed"].append(each.proposal.id)
    call.result(done, [", ".join(f"{len(ids)} {word}" for word, ids in done.items()) + "."])
    if done["failed"] and names:
        raise typer.Exit(1)
    return None


def _asked(call: Invocation, pending: Sequence[Pending]) -> Iterator[tuple[Pending, bool]]:
    question = "y approve, n reject, s skip, A approve the rest, R reject the rest, q quit"
    for position, each in enumerate(pending):
        call.say(f"[{position + 1}/{len(pending)}]", *_lines(each))
        while (answer := typer.prompt(question, "s", err=True).strip()) not in tuple("ynsARq"):
            pass
        if answer in "yn":
            yield each, answer == "y"
        elif answer != "s":
            yield from ((rest, answer == "A") for rest in pending[position:] if answer != "q")
            return


def _lines(pending: Pending) -> Iterator[str]:
    about = pending.proposal
    yield f"{about.id}  {pending.title}"
    yield f"  by {about.author.credit}, {clock.age(about.at)}: {about.reason}"
    yield from (f"  found: {line}" for line in about.evidence)
    if pending.is_outdated:
        yield "  ! The memory has changed since. This is the diff from how it is now."
    for step in pending.steps:
        yield from (f"    {line}" for line in step.diff.splitlines())
