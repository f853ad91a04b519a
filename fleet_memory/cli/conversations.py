import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fleet_memory.app import conversations as feature
from fleet_memory.app.originals import Said
from fleet_memory.cli.invocation import Commands, DryRun, Invocation, command
from fleet_memory.cli.options import Agents, AllProjects, Automation, Since, Until, agent_names
from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import ArchiveFilter, ConversationEntry
from fleet_memory.core.errors import FleetMemoryError, Stopped
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import Filters
from fleet_memory.core.text import counted
from fleet_memory.recall.history import History, Page
from fleet_memory.runtime import Runtime

app = Commands()
conversations = app.group(
    "conversations", "Search, read and erase what was said to agents.", "search why drop redis"
)

Agent = Annotated[str, Option(help="Only this agent's.", autocompletion=agent_names)]
Id = Annotated[str, Argument(metavar="ID", help="A conversation's id, or its start.")]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Their ids, or the starts of those.")]
Summarise = Annotated[bool, Option("--summarise", help="Send them to the model.")]
Saved = Annotated[bool, Option("--saved", help="What its agent saved too.")]
Before = Annotated[
    int | None, Option(min=1, max=2**53, help="The position that the last page gave.")
]
_NO_TERMINAL = "There is no terminal to ask in. Add --yes, or --dry-run to look."


@command(conversations, "list", example="--since 7d")
def list_(
    call: Invocation,
    everywhere: AllProjects = False,
    automation: Automation = False,
    agent: Agent = "",
    since: Since = None,
    until: Until = None,
    page: Annotated[int, Option(min=1, max=1_000_000, help="Of twenty each.")] = 1,
) -> None:
    """List this project's conversations, the newest first."""
    with _history(call, _where(everywhere, automation, agent, since, until)) as history:
        found, more = history.latest(page)
    lines = [f"{c.id}  {c.agent}, {clock.age(c.updated)}\n    {c.title}" for c in found]
    lines = lines or ["None here. Try --all, --include-automation, or `conversations sync`."]
    listing = {"conversations": [each.to_json() for each in found], "more": more}
    call.result(listing, lines + [f"More: --page {page + 1}"] * more)


@command(conversations, "search", example="why did we drop redis")
def search(
    call: Invocation,
    query: Annotated[list[str] | None, Argument(help="Any words.")] = None,
    file: Annotated[str, Option(metavar="PATH", help="The requests that changed this file.")] = "",
    everywhere: AllProjects = False,
    automation: Automation = False,
    agent: Agent = "",
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, Option(min=1, max=300, help="The most matches.")] = 20,
) -> None:
    """Find what was said, by its words or by a file that it changed."""
    if not (query or file):
        raise typer.BadParameter("Give some words, or --file.")
    text, where = " ".join(query or ()), _where(everywhere, automation, agent, since, until)
    with call.runtime(create=False) as runtime:
        matches, terms = feature.search(runtime, where, text, file, limit), words.terms(text)
    lines = [f"{each.label}\n    {each.excerpt(terms, 300)}" for each in matches]
    call.result({"results": [each.to_json() for each in matches]}, lines or ["Nothing matches."])


@command(conversations, "read", example="3f2a")
def read(call: Invocation, conversation: Id, before: Before = None) -> None:
    """Read one, from its end backwards."""
    with _history(call, ArchiveFilter()) as history:
        shown = history.read(history.find(conversation), before, feature.PAGE_CHARACTERS)
    call.result(_page_json(shown), _page_lines(shown))


@command(conversations, "sync", example="--agent claude")
def sync(
    call: Invocation, agents: Agents = None, summarise: Summarise = False, dry_run: DryRun = False
) -> None:
    """Bring in those from before logging began, after showing the counts."""
    with call.runtime(create=not dry_run) as runtime:
        work = feature.Backfill(runtime, agents or ())
        counts = Counter(found.agent.name for found in work.files)
        size = sum(map(os.path.getsize, {found.transcript.path for found in work.files}))
        result = {"transcripts": counts, "bytes": size, "past_retention": work.too_old}
        each = ", ".join(f"{count:,} of {agent}" for agent, count in counts.items())
        call.say(f"To read: {each} ({size / 1e6:,.1f} MB)." if counts else "Nothing is new.")
        if work.too_old:
            call.say(f"{work.too_old:,} more are older than `conversation_days`, and stay out.")
        if dry_run or not counts:
            return call.result(result | {"added": 0})
        sending = ", and send it to the model" if summarise else ""
        call.confirm(f"Keep what was said in them{sending}?", _NO_TERMINAL)
        try:
            with call.stoppable_progress("Reading") as progress:
                added, failed = work.run(summarise, progress)
        except Stopped:
            raise FleetMemoryError("Stopped. Run it again to go on from here.") from None
    line = f"{counted(added, 'conversation')} came in."
    call.result(result | {"added": added, "failed": failed}, [line])
    call.warn(*(f"fleet-memory: Not read: {reason}" for reason in failed))
    raise typer.Exit(1 if failed else 0)


@command(conversations, "forget", example="3f2a")
def forget(call: Invocation, named: Ids, saved: Saved = False, dry_run: DryRun = False) -> None:
    """Erase conversations for good, with all that was built from them."""
    with call.runtime(create=False) as runtime:
        previews = [feature.preview_forgetting(runtime, each) for each in named]
        ids = list(dict.fromkeys(id_ for id_, _, _ in previews))
        derived = list(dict.fromkeys(name for _, names, _ in previews for name in names))
        own = list(dict.fromkeys(name for _, _, names in previews for name in names))
        going, staying = derived + own * saved, [] if saved else own
        call.say(*(f"  goes with it: {name}" for name in going))
        call.say(*(f"  stays, unless --saved: {name}" for name in staying))
        result = {"id": ids[0], "ids": ids, "forgotten": going, "kept": staying}
        which = f"{len(ids):,} conversations" if ids[1:] else f"conversation {ids[0]}"
        if dry_run:
            return call.result(result, [f"Would erase {which}."])
        call.confirm(f"Erase {which} for good?", _NO_TERMINAL)
        erased = feature.erase_conversations(runtime, ids, saved)
    done = "Erased. The agent's own transcript is untouched."
    line = done if erased else "Erasing it is pending."
    return call.result(result | {"pending": not erased}, [line])


def _where(
    everywhere: bool, automation: bool, agent: str, since: str | None, until: str | None
) -> ArchiveFilter:
    times = Filters.parse(None, None, since, until)
    return ArchiveFilter(agent, "", "*" * everywhere, "", times.since, times.until, automation)


@contextlib.contextmanager
def _history(call: Invocation, where: ArchiveFilter) -> Iterator[History]:
    with call.runtime(create=False) as runtime:
        yield feature.history_of(runtime, where)


def show_original(call: Invocation, runtime: Runtime, memory: Memory) -> None:
    if isinstance(found := feature.original_of(runtime, memory), Page):
        return call.result(memory.to_json() | {"original": _page_json(found)}, _page_lines(found))
    lines = [f"{found.id}  {found.agent}, on {found.device}", *_said_lines(found.entries)]
    return call.result(memory.to_json() | {"original": found.model_dump()}, lines)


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
