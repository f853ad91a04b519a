from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import typer

from fleet_memory.app.conversations import (
    erase_conversation,
    history_of,
    original_of,
    preview_forgetting,
)
from fleet_memory.app.originals import Said
from fleet_memory.capture.transcript_tail import (
    failures,
    import_transcripts,
    older_transcripts,
    read_new_turns,
)
from fleet_memory.cli.completion import agent_names
from fleet_memory.cli.groups import group
from fleet_memory.cli.interrupt import stoppable
from fleet_memory.cli.invocation import DryRun, Invocation, command
from fleet_memory.cli.options import Agents, AllProjects, Automation, Since, Until
from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import ArchiveFilter, ConversationEntry
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.filters import Filters
from fleet_memory.core.memory import Memory
from fleet_memory.core.text import counted
from fleet_memory.recall.history import History, Page
from fleet_memory.runtime import Runtime
from fleet_memory.transfer.plan import Stopped

app = typer.Typer(rich_markup_mode=None)
conversations = group(
    app, "conversations", "Search, read and erase what was said to agents.", "search why drop redis"
)

Agent = Annotated[str, typer.Option(help="Only this agent's.", autocompletion=agent_names)]
Id = Annotated[str, typer.Argument(metavar="ID", help="A conversation's id, or its start.")]
_PAGE_CHARACTERS = 30_000


@command(conversations, "list")
def list_(
    call: Invocation,
    everywhere: AllProjects = False,
    automation: Automation = False,
    agent: Agent = "",
    since: Since = None,
    until: Until = None,
    page: Annotated[int, typer.Option(min=1, max=1_000_000, help="Of twenty each.")] = 1,
) -> None:
    """List this project's conversations, the newest first.

    Example: fleet-memory conversations --since 7d
    """
    with _history(call, _where(everywhere, automation, agent, since, until)) as history:
        found, more = history.latest(page)
    lines = [f"{c.id}  {c.agent}, {clock.age(c.updated)}\n    {c.title}" for c in found]
    lines = lines or ["None here. Try --all, --include-automation, or `conversations sync`."]
    listing = {"conversations": [each.to_json() for each in found], "more": more}
    call.result(listing, lines + [f"More: --page {page + 1}"] * more)


@command(conversations, "search")
def search(
    call: Invocation,
    query: Annotated[list[str], typer.Argument(help="Any words.")],
    everywhere: AllProjects = False,
    automation: Automation = False,
    agent: Agent = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1, max=300, help="The most matches.")] = 20,
) -> None:
    """Find what was said, by its words.

    Example: fleet-memory conversations search why did we drop redis
    """
    with _history(call, _where(everywhere, automation, agent, since, until)) as history:
        matches, terms = history.search(" ".join(query), limit, limit), words.terms(" ".join(query))
    lines = [f"{each.label}\n    {each.excerpt(terms, 300)}" for each in matches]
    call.result({"results": [each.to_json() for each in matches]}, lines or ["Nothing matches."])


@command(conversations, "read")
def read(
    call: Invocation,
    conversation: Id,
    before: Annotated[
        int | None, typer.Option(min=1, max=2**53, help="The position that the last page gave.")
    ] = None,
) -> None:
    """Read one, from its end backwards.

    Example: fleet-memory conversations read 3f2a
    """
    with _history(call, ArchiveFilter()) as history:
        shown = history.read(history.find(conversation), before, _PAGE_CHARACTERS)
    call.result(_page_json(shown), _page_lines(shown))


@command(conversations, "sync")
def sync(
    call: Invocation,
    agents: Agents = None,
    summarise: Annotated[bool, typer.Option("--summarise", help="Send them to the model.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Bring in those from before logging began, after showing the counts.

    Example: fleet-memory conversations sync --agent claude
    """
    with call.runtime(create=not dry_run) as runtime:
        read_new_turns(runtime)
        _sync(call, runtime, agents or [], summarise, dry_run)


@command(conversations, "forget")
def forget(
    call: Invocation,
    conversation: Id,
    saved: Annotated[bool, typer.Option("--saved", help="What its agent saved too.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Erase one for good, with all that was built from it.

    Example: fleet-memory conversations forget 3f2a
    """
    with call.runtime(create=False) as runtime:
        _forget(call, runtime, conversation, saved, dry_run)


def _where(
    everywhere: bool, automation: bool, agent: str, since: str | None, until: str | None
) -> ArchiveFilter:
    times = Filters.parse(None, None, since, until)
    return ArchiveFilter(agent, "", "*" * everywhere, "", times.since, times.until, automation)


@contextlib.contextmanager
def _history(call: Invocation, where: ArchiveFilter) -> Iterator[History]:
    with call.runtime(create=False) as runtime:
        yield history_of(runtime, where)


def show_original(call: Invocation, runtime: Runtime, memory: Memory) -> None:
    if isinstance(found := original_of(runtime, memory), Page):
        return call.result(memory.to_json() | {"original": _page_json(found)}, _page_lines(found))
    lines = [f"{found.id}  {found.agent}, on {found.device}", *_said_lines(found.entries)]
    return call.result(memory.to_json() | {"original": found.model_dump()}, lines)


def _sync(
    call: Invocation, runtime: Runtime, agents: list[str], summarise: bool, dry_run: bool
) -> None:
    files, too_old = older_transcripts(runtime, agents)
    counts, size = (
        Counter(found.agent.name for found in files),
        sum(os.path.getsize(path) for path in {found.transcript.path for found in files}),
    )
    result: dict[str, Any] = {"transcripts": counts, "bytes": size, "past_retention": too_old}
    each = ", ".join(f"{count:,} of {agent}" for agent, count in counts.items())
    call.say(f"To read: {each} ({size / 1e6:,.1f} MB)." if files else "Nothing is new.")
    if too_old:
        call.say(f"{too_old:,} more are older than `conversation_days`, and stay out.")
    if dry_run or not files:
        return call.result(result | {"added": 0})
    _confirm(
        call, "Keep what was said in them" + (", and send it to the model?" if summarise else "?")
    )
    try:
        with call.progress() as report, stoppable(partial(report, "Reading")) as progress:
            added = import_transcripts(runtime, files, summarise, progress)
    except Stopped:
        raise FleetMemoryError("Stopped. Run it again to go on from here.") from None
    failed = failures(runtime)
    call.result(
        result | {"added": added, "failed": failed}, [f"{counted(added, 'conversation')} came in."]
    )
    call.warn(*(f"fleet-memory: Not read: {reason}" for reason in failed))
    raise typer.Exit(1 if failed else 0)


def _forget(call: Invocation, runtime: Runtime, id_: str, saved_too: bool, dry_run: bool) -> None:
    id_, derived, saved = preview_forgetting(runtime, id_)
    going, staying = derived + saved * saved_too, [] if saved_too else saved
    call.say(*(f"  goes with it: {name}" for name in going))
    call.say(*(f"  stays, unless --saved: {name}" for name in staying))
    result = {"id": id_, "forgotten": going, "kept": staying}
    if dry_run:
        return call.result(result, [f"Would erase conversation {id_}."])
    _confirm(call, f"Erase conversation {id_} for good?")
    erased = erase_conversation(runtime, id_, saved_too)
    line = (
        "Erased. The agent's own transcript is untouched." if erased else "Erasing it is pending."
    )
    return call.result(result | {"pending": not erased}, [line])


def _confirm(call: Invocation, question: str) -> None:
    if not (call.yes or call.can_ask):
        raise FleetMemoryError("There is no terminal to ask in. Add --yes, or --dry-run to look.")
    call.confirm(question)


def _page_json(page: Page) -> dict[str, Any]:
    entries = [entry.to_json() for entry in page.entries]
    return page.conversation.to_json() | {"entries": entries, "before": page.earlier}


def _page_lines(page: Page) -> Iterator[str]:
    about = page.conversation
    yield f"{about.id}  {about.agent}, {clock.iso(about.updated)}  {about.folder}"
    if page.earlier:
        yield f"Earlier: fleet-memory conversations read {about.id} --before {page.earlier}"
    yield from _said_lines(page.entries)


def _said_lines(entries: Sequence[ConversationEntry | Said]) -> Iterator[str]:
    for entry in entries:
        yield f"{entry.role}: " + entry.text.replace("\n", "\n    ")
