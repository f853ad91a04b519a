"""`review`, and `tidy`, which is Review for one kind."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fleet_memory.app.review import BY_NAME, Inbox
from fleet_memory.app.review_kinds import KINDS, ReviewItem, require_approver
from fleet_memory.cli.invocation import Commands, Invocation, command
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.text import counted

app = Commands()
review = app.group("review", "Decide on all that waits for your word.", "approve --all")
tidy = app.group("tidy", "Have the model suggest edits, merges and retirements.", "run")

Names = Annotated[list[str] | None, Argument(help="Ids, or memories' names.")]
All = Annotated[bool, Option("--all", help="Every one of this project.")]
Everywhere = Annotated[bool, Option("--all-projects", help="Every one of every project.")]
Session = Annotated[str, Option(metavar="ID", help="All of this session's.")]
Kind = Annotated[str, Option("--kind", metavar="KIND", help=f"One of {', '.join(KINDS)}.")]
Suggestions = Annotated[bool, Option("--suggestions", help="The same as --kind correction.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Although the memory has changed since.")]
Trust = Annotated[bool, Option("--trust", help="Also trust the sources that they were held for.")]
Decision = tuple[ReviewItem, str]


@command(review, "ask")
def ask(call: Invocation, session: Session = "", kind: Kind = "") -> None:
    """Go through what waits, one by one. Without a terminal, list it."""
    _show(call, kind, None, session, asks=True)


@command(review, "list")
def list_(call: Invocation, names: Names = None, session: Session = "", kind: Kind = "") -> None:
    """Show what waits, with its diffs and evidence."""
    _show(call, kind, names, session)


@command(review, "approve", example="deploys")
def approve(
    call: Invocation,
    names: Names = None,
    everything: All = False,
    everywhere: Everywhere = False,
    session: Session = "",
    kind: Kind = "",
    suggestions: Suggestions = False,
    overwrite: Overwrite = False,
    trust: Trust = False,
) -> None:
    """Say yes. Without --kind, --all and --session take only held changes."""
    kind, choice = "correction" if suggestions else kind, "trust" if trust else "approve"
    _decide(call, choice, kind, names, everything, everywhere, session, overwrite)


@command(review, "reject", example="--all")
def reject(
    call: Invocation,
    names: Names = None,
    everything: All = False,
    everywhere: Everywhere = False,
    session: Session = "",
    kind: Kind = "",
    suggestions: Suggestions = False,
) -> None:
    """Say no. Without --kind, --all and --session take only held changes."""
    kind = "correction" if suggestions else kind
    _decide(call, "reject", kind, names, everything, everywhere, session)


@command(tidy, "ask")
def ask_about_suggestions(call: Invocation) -> None:
    """Go through the suggestions one by one. Without a terminal, list them."""
    _show(call, "tidy", None, asks=True)


@command(tidy, "list")
def list_suggestions(call: Invocation, names: Names = None) -> None:
    """Show the suggestions with their diffs and evidence."""
    _show(call, "tidy", names)


@command(tidy, "run")
def run(call: Invocation) -> None:
    """Ask the model now about each memory that lint or feedback doubts."""
    with call.runtime(create=False) as runtime:
        inbox = Inbox(runtime)
        result, items = inbox.tidy_up(), inbox.items(["tidy"])
    lines = [line for item in items for line in _lines(item)]
    lines.append(
        f"{counted(len(result.suggested), 'new suggestion')}, {result.kept} left as they are, "
        f"{counted(result.discarded, 'answer')} discarded. Used {result.tokens:,} of "
        f"{runtime.settings.model_tokens:,} tokens."
    )
    lines += [f"{result.left} not looked at. {result.stopped}"] if result.left else []
    call.result(asdict(result) | {"suggestions": _proposals(items, "tidy")}, lines)
    if result.is_paused:
        raise typer.Exit(1)


@command(tidy, "approve", example="deploys")
def approve_suggestions(
    call: Invocation, names: Names = None, everything: All = False, everywhere: Everywhere = False
) -> None:
    """Apply suggestions."""
    _decide(call, "approve", "tidy", names, everything, everywhere)


@command(tidy, "reject", example="--all")
def reject_suggestions(
    call: Invocation, names: Names = None, everything: All = False, everywhere: Everywhere = False
) -> None:
    """Drop suggestions. They are not made again."""
    _decide(call, "reject", "tidy", names, everything, everywhere)


def _pick_each(inbox: Inbox, names: Sequence[str], kind: str) -> list[ReviewItem]:
    return list({item.id: item for item in (inbox.pick(name, kind) for name in names)}.values())


def _show(
    call: Invocation, kind: str, names: Sequence[str] | None, session: str = "", asks: bool = False
) -> None:
    """List what waits. With `asks`, at a terminal, ask about each item in turn instead."""
    kinds = [kind] if kind else list(KINDS)
    with call.runtime(create=False) as runtime:
        inbox = Inbox(runtime)
        items = _pick_each(inbox, names, kind) if names else inbox.items(kinds)
        items = [item for item in items if item.session.startswith(session)]
        unchecked = [] if names else inbox.unchecked(kinds)
        call.warn(*(each.message for each in unchecked))
        if asks and items and call.is_interactive:
            require_approver(runtime)
            _carry_out(call, inbox, _ask_about_each(call, inbox, items), False)
            return
    listing = {
        "items": [item.to_json() for item in items],
        "counts": {each: sum(item.kind == each for item in items) for each in kinds},
        "held": _proposals(items, "held"),
        "suggestions": _proposals(items, "tidy" if kind == "tidy" else "correction"),
    }
    lines = [line for item in items for line in _lines(item)]
    call.result(listing, lines or ["Nothing is waiting."])


def _proposals(items: Sequence[ReviewItem], kind: str) -> list[dict[str, Any]]:
    return [item.proposal.to_json() for item in items if item.proposal and item.kind == kind]


def _decide(
    call: Invocation,
    choice: str,
    kind: str,
    names: Sequence[str] | None,
    everything: bool,
    everywhere: bool,
    session: str = "",
    overwrite: bool = False,
) -> None:
    if bool(names) == bool(everything or everywhere or session):
        raise typer.BadParameter("Either name what to decide on, or give --all.")
    with call.runtime(create=False) as runtime:
        if choice != "reject":
            require_approver(runtime)
        inbox = Inbox(runtime)
        found = _pick_each(inbox, names, kind) if names else inbox.items([kind or "held"], session)
        is_for_here = everything and not (everywhere or session)
        chosen = list(filter(inbox.is_from_here, found)) if is_for_here else found
        if others := len(found) - len(chosen):
            call.warn(f"Left waiting: {others:,} of other projects. --all-projects takes them too.")
        chosen = chosen if names else _without_guards(call, inbox, chosen, choice)
        done = _carry_out(call, inbox, ((item, choice) for item in chosen), overwrite)
    if done["failed"] and (names or not done["approved"]):
        raise typer.Exit(1)


def _without_guards(
    call: Invocation, inbox: Inbox, items: Sequence[ReviewItem], choice: str
) -> list[ReviewItem]:
    left = {item.id: item for item in items if inbox.changes_a_guard(item, choice)}
    for item in left.values():
        step = f"`fleet-memory review {'reject' if choice == 'reject' else 'approve'} {item.id}`"
        call.warn(f"Left waiting, as it concerns a guard: {item.title}. Name it: {step}.")
    return [item for item in items if item.id not in left]


def _carry_out(
    call: Invocation, inbox: Inbox, decisions: Iterable[Decision], overwrite: bool
) -> dict[str, list[str]]:
    done: dict[str, list[str]] = {"approved": [], "rejected": [], "failed": []}
    trusted: list[str] = []
    lines = []
    for item, wanted in decisions:
        choice = wanted if wanted == "reject" else item.approval(wanted == "trust")
        try:
            inbox.decide(item, choice, overwrite)
        except FleetMemoryError as error:
            call.warn(f"fleet-memory: {item.id}: {error}")
            done["failed"].append(item.id)
            continue
        done["rejected" if choice == "reject" else "approved"].append(item.id)
        lines.append(item.choices[choice].done)
        if choice == "trust" and item.proposal:
            trusted += (each for _, each in item.proposal.proposal.sources if each not in trusted)
        elif wanted == "trust":
            call.warn(f"fleet-memory: {item.id}: no source of it has a name to trust.")
    if done["approved"]:
        call.warn(*(each.message for each in inbox.owed_to_agents()))
    lines += [", ".join(f"{len(ids)} {word}" for word, ids in done.items()) + "."]
    call.result(done | ({"trusted": trusted} if trusted else {}), lines)
    return done


def _ask_about_each(
    call: Invocation, inbox: Inbox, items: Sequence[ReviewItem]
) -> Iterator[Decision]:
    for position, item in enumerate(items):
        call.say(f"[{position + 1}/{len(items)}]", *_lines(item))
        answer = _answer(item)
        if answer in ("y", "t", "n"):
            yield item, {"y": "approve", "t": "trust", "n": "reject"}[answer]
        elif answer != "s":
            # "The rest" stops at another kind, where yes and no mean something else.
            alike = BY_NAME if item.kind in BY_NAME else [item.kind]
            rest = [each for each in items[position:] if each.kind in alike and answer != "q"]
            choice = "approve" if answer == "A" else "reject"
            rest[1:] = _without_guards(call, inbox, rest[1:], choice)  # the first was just shown
            yield from ((each, choice) for each in rest)
            if left := len(items) - position - len(rest):
                call.say(f"Left waiting: {left:,}.")
            return


def _answer(item: ReviewItem) -> str:
    offered = {}
    if "approve" in item.choices:
        offered["y"] = "approve" if item.proposal else item.choices["approve"].label.lower()
    if item.proposal and "trust" in item.choices:
        offered["t"] = f"approve and trust {item.proposal.source_names}"
    if "reject" in item.choices:
        offered["n"] = item.choices["reject"].label.lower()
    for one, rest in (("y", "A"), ("n", "R")):
        offered |= {rest: f"{offered[one]} the rest"} if one in offered else {}
    offered |= {"s": "skip", "q": "quit"}
    question = ", ".join(f"{key} {meaning}" for key, meaning in offered.items())
    while (answer := typer.prompt(question, "s", err=True).strip()) not in offered:
        pass
    return str(answer)


def _lines(item: ReviewItem) -> Iterator[str]:
    yield f"{item.id}  {KINDS[item.kind].noun[0]}: {item.title}"
    yield f"  {item.summary}"
    yield from (f"  found: {line}" for line in item.notes)
    if item.proposal and (sources := item.proposal.source_names):
        yield f"  `review approve {item.id} --trust` also trusts {sources}."
    yield from [f"  {item.hint}"] if item.hint else []
    yield from [f"  ! {item.warning}"] if item.warning else []
    yield from (f"    {line}" for text in (item.text, *item.diffs) for line in text.splitlines())
