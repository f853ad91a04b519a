"""`learn`, and the questions about the history that `on` asks."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

import typer
from typer import Argument, Option

from fleet_memory.app.browse import project_names
from fleet_memory.app.learning import (
    Learned,
    Learning,
    accept_finding,
    needs_the_user,
    undo_learning,
)
from fleet_memory.cli.invocation import Commands, Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.findings import LESSON, Finding, Stage
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime

app = Commands()
_MODEL = Option(metavar="AGENT", help="Agree that this agent or server reads what you typed.")


@command(app, "learn", example="--all")
def learn(
    call: Invocation,
    run: Annotated[
        int | None, Argument(min=1, help="With --undo, that run. Else the last.")
    ] = None,
    everywhere: Annotated[bool, Option("--all", help="Every project.")] = False,
    model: Annotated[str, _MODEL] = "",
    undo: Annotated[bool, Option("--undo", help="Take back all that a run learned.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Send and save nothing.")] = False,
) -> None:
    """Learn from your history: what agents got wrong, and what you had to repeat."""
    if (run and not undo) or (undo and (everywhere or model or dry_run)):
        raise typer.BadParameter("A run's number goes with --undo, and nothing else does.")
    with call.runtime(create=not (dry_run or undo), resume=not dry_run) as runtime:
        if undo:
            number, undone = undo_learning(runtime, run)
            line = f"Undid run {number}: {counted(len(undone), 'finding')}."
            return call.result({"run": number, "undone": [f.to_json() for f in undone]}, [line])
        with Learning(runtime, everywhere, dry_run, model) as learning:
            learned = _go_through(call, runtime, learning, dry_run)
    call.result(learned.to_json())
    if not learned.is_complete:
        raise typer.Exit(1)
    return None


def offer_history(call: Invocation, runtime: Runtime, model: str) -> Learned | None:
    """After `on`: say what history there is, and learn from it if the user wants that."""
    if not model and (call.as_json or Learning.was_offered(runtime)):
        return None
    with Learning(runtime, everywhere=True, model=model) as learning:
        if not model:
            if not learning.summary:
                return None
            call.say("", f"Your agents have a history: {learning.summary}.")
            question = "Read it now, on this machine, for the mistakes that they repeat?"
            if not (call.is_interactive and typer.confirm(question, default=True, err=True)):
                if call.is_interactive:
                    learning.decline()
                call.say("`fleet-memory learn --all` learns from it.")
                return None
        return _go_through(call, runtime, learning, False)


def _go_through(call: Invocation, runtime: Runtime, learning: Learning, dry_run: bool) -> Learned:
    def tell(project: str, lessons: int) -> None:
        if lessons and learning.histories[1:]:
            call.warn(f"{project}: {counted(lessons, 'lesson')}")

    with call.stoppable_report() as report:
        learning.read(report, tell)
    offer = None if dry_run else learning.offer()
    if offer and (learning.model or call.is_interactive):
        call.say(*offer.terms())
        is_agreed = learning.model or typer.confirm(f"Let {offer.title} read it?", err=True)
        offer = offer if is_agreed else None
    else:
        offer = None
    with call.stoppable_report() as report:
        learning.judge(report, offer, gives=call.yes)
    learned = learning.result()
    shown = [f for f in learned.findings if f.run == learned.run or f.stage is Stage.WAITING]
    if not call.as_json:
        call.say(*_listing(shown, runtime, dry_run))
    call.warn(*learned.problems)
    waiting = [(n, f) for n, f in enumerate(shown, 1) if needs_the_user(f)]
    if waiting and call.is_interactive and not dry_run:
        _pick(call, runtime, dict(waiting))
        learned = learning.result()
    if not call.as_json:
        call.say(*_closing(learned, dry_run))
    return learned


def _listing(findings: Sequence[Finding], runtime: Runtime, dry_run: bool) -> Iterator[str]:
    names = project_names(runtime) if len({each.project for each in findings}) > 1 else {}
    for number, each in enumerate(findings, 1):
        notes = [] if each.kind == LESSON else [f"said in {counted(each.sessions, 'session')}"]
        notes += (
            ["for every project"] if each.is_for_user else filter(None, [names.get(each.project)])
        )
        if not dry_run:
            is_waiting = each.stage is Stage.WAITING
            notes.append("waits" if is_waiting else "inferred" if needs_the_user(each) else "given")
        yield f"{number:3}. {each.text}" + (f"  [{', '.join(notes)}]" if notes else "")
        if each.kind != LESSON and each.evidence:
            yield f'     {clock.iso(each.latest)[:10]}: "{each.evidence[-1].quote}"'
        if each.doubt and each.stage is Stage.WAITING:
            yield f"     ! {each.doubt}"


def _pick(call: Invocation, runtime: Runtime, waiting: dict[int, Finding]) -> None:
    """Accept what the user picks. "All" leaves out what needs a closer look."""
    plain = [n for n, each in waiting.items() if not (each.doubt or each.is_for_user)]
    but = ", but those marked ! or for every project" * (len(plain) < len(waiting))
    question = f"Accept which? `all`{but}; numbers such as `1 3-5`; or `none` for now"
    while (picked := _numbers(typer.prompt(question, "all", err=True), plain)) is None or not (
        set(picked) & set(waiting) or not picked
    ):
        call.warn(f"These can be accepted: {', '.join(map(str, waiting))}.")
    for finding in (waiting[number] for number in picked if number in waiting):
        try:
            accept_finding(runtime, finding)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {error}")


def _numbers(typed: str, everything: list[int]) -> list[int] | None:
    typed = typed.strip().lower()
    if typed in ("all", "a", "y", "yes", "none", "n", "no"):
        return [] if typed.startswith("n") else everything
    if not re.fullmatch(r"(?:\d{1,4}(?:-\d{1,4})?(?:[\s,]+|\Z))+", typed):
        return None
    spans = re.findall(r"(\d+)(?:-(\d+))?", typed)
    return [n for first, last in spans for n in range(int(first), int(last or first) + 1)] or None


def _closing(learned: Learned, dry_run: bool) -> Iterator[str]:
    new = [each for each in learned.findings if each.run == learned.run]
    lessons = sum(each.kind == LESSON for each in new)
    found = f"{counted(lessons, 'lesson')}, {counted(len(new) - lessons, 'rule')}"
    found += f", cues for {counted(learned.cues, 'memory', 'memories')}" * bool(learned.cues)
    used = f" The model used {learned.tokens:,} tokens." * bool(learned.tokens)
    read = f"Read {counted(learned.conversations, 'conversation')}. " * bool(learned.conversations)
    yield f"{read}New in this run: {found}.{used}"
    yield from (f"Retired: {each.text}" for each in learned.retired)
    if not learned.is_complete:
        yield "It is not finished. The same command goes on from here."
    if dry_run:
        yield from learned.offer.terms() if learned.offer else ()
        yield "Nothing was sent or saved."
        return
    if waiting := sum(map(needs_the_user, learned.findings)):
        yield f"{waiting:,} to decide on: `fleet-memory review --kind learned`."
    if learned.offer:
        more = f"`fleet-memory learn{' --all' * (learned.offer.project_ids is None)}"
        yield f"Rules need a model. {more} --model {learned.offer.model}` agrees to that."
        yield "With --dry-run it says what would be sent."
    if new or learned.retired:
        yield f"`fleet-memory learn --undo {learned.run}` takes this run back."
