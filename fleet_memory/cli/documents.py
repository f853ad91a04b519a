from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Option

from fleet_memory.app import documents as feature
from fleet_memory.cli.invocation import Commands, Invocation, command, incomplete_note, read_input
from fleet_memory.cli.options import AllProjects, Since, Until
from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import NEVER, ArchiveFilter, DocumentSource
from fleet_memory.core.errors import FleetMemoryError, InvalidInput
from fleet_memory.core.limits import DOCUMENT_BYTES
from fleet_memory.core.memory import Scope
from fleet_memory.core.records import Filters
from fleet_memory.core.text import counted
from fleet_memory.documents.refresh import Synced

app = Commands()
documents = app.group(
    "documents", "Add and search reference material, kept apart from memories.", "add ~/handbook"
)

Replace = Annotated[bool, Option("--replace", help="Replace the pasted text that has this name.")]
Forget = Annotated[bool, Option("--forget", help="Erase what it brought.")]
Key = Annotated[str | None, Argument(metavar="[DOCUMENT]", help="Without one, lists them.")]
AnySource = Annotated[str | None, Argument(help="Default: all here.")]
Source = Annotated[str, Argument(help="A source's name.")]


class SourceKind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    WEB = "web"
    FEED = "feed"
    GIT = "git"


@command(documents, "list", example="--all")
def list_(call: Invocation, everywhere: AllProjects = False) -> None:
    """List the sources of this project and of user scope."""
    with call.runtime(create=False) as runtime:
        sources = feature.list_sources(runtime, everywhere)
    lines = [line for each, count in sources.items() for line in _source_lines(each, count)]
    lines = lines or ["No sources. `fleet-memory documents add` adds one."]
    listing = [each.to_json() | {"documents": count} for each, count in sources.items()]
    call.result({"sources": listing}, lines)


@command(documents, "add", example="https://example.org/feed.xml --every 1d")
def add(
    call: Invocation,
    location: Annotated[str | None, Argument(help="A path or an address; - reads stdin.")] = None,
    text: Annotated[str | None, Option(help="Pasted text instead.")] = None,
    name: Annotated[str, Option(help="What to call the source.")] = "",
    kind: Annotated[SourceKind | None, Option(help="If it is not recognised by itself.")] = None,
    scope: Annotated[Scope, Option(case_sensitive=False, help="project or user.")] = Scope.PROJECT,
    every: Annotated[str | None, Option(help="Sync it this often: 12h, 1d, never.")] = None,
    replace: Replace = False,
) -> None:
    """Add text, a file or folder, a web page, a git repository or a feed."""
    if (location is None) == (text is None):
        raise typer.BadParameter("Give a path or an address, or else --text.")
    text = read_input(DOCUMENT_BYTES) if "-" in (location, text) else text
    if text is not None and (kind or every):
        raise typer.BadParameter("Pasted text takes no --kind and no --every.")
    with call.runtime() as runtime, call.progress() as report:
        if text is None:
            source, results = feature.add_source(
                runtime, location or "", kind, name, scope, every, lambda n: report("Reading", n, n)
            )
        else:
            try:
                source, results = feature.add_text(runtime, text, name, scope, replace)
            except feature.NameTaken as error:
                raise InvalidInput(f"{error} --replace does that.") from None
    data = source.to_json() | {"items": [each._asdict() for each in results]}
    call.result(data, _result_lines(source, results))


@command(documents, "sync", example="handbook")
def sync(call: Invocation, name: AnySource = None) -> None:
    """Read a source again. What has not changed is not stored again."""
    items, failed, lines = [], [], list[str]()
    with call.runtime(create=False) as runtime:
        here = (source for source in feature.list_sources(runtime) if source.every != NEVER)
        for source in [feature.find_source(runtime, name)] if name else list(here):
            try:
                results = feature.refresh_source(runtime, source.name)
            except FleetMemoryError as error:
                call.warn(f"fleet-memory: {error}")
                failed.append(source.name)
                continue
            items += [each._asdict() | {"source": source.name} for each in results]
            lines += _result_lines(source, results)
    call.result({"items": items, "failed": failed}, lines)
    if failed:
        raise typer.Exit(1)


@command(documents, "remove", example="handbook --forget")
def remove(call: Invocation, name: Source, forget: Forget = False) -> None:
    """Stop syncing a source, and if you like forget its documents."""
    with call.runtime(create=False) as runtime:
        feature.remove_source(runtime, feature.find_source(runtime, name), forget)
    fate = "are erased" if forget else "stay; --forget erases them"
    call.result({"name": name, "forgotten": forget}, [f"Removed {name}. Its documents {fate}."])


@command(documents, "search", example="refund rules --source handbook")
def search(
    call: Invocation,
    query: Annotated[list[str], Argument(help="Any words.")],
    source: Annotated[str, Option(help="Only this source.")] = "",
    folder: Annotated[str, Option(help="Only this folder of a source.")] = "",
    everywhere: AllProjects = False,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, Option(min=1, max=100, help="The most passages.")] = 10,
) -> None:
    """Find passages by meaning and by words."""
    text, times = " ".join(query), Filters.parse(None, None, since, until)
    where = ArchiveFilter(source, folder, "*" * everywhere, "", times.since, times.until)
    with call.runtime(create=False) as runtime:
        found = feature.find_passages(runtime, text, where, limit)
    lines = [f"{p.label}\n    {p.excerpt(words.terms(text), 300)}" for p in found.passages]
    lines = lines or ["Nothing matches."]
    lines += incomplete_note(found.incomplete_reason)
    results = [each.to_json() for each in found.passages]
    call.result({"results": results, "complete": not found.incomplete_reason}, lines)


@command(documents, "show", example="handbook refunds.md")
def show(call: Invocation, name: Source, key: Key = None) -> None:
    """List a source's documents, or print one's text."""
    with call.runtime(create=False) as runtime:
        if key is None:
            found = feature.documents_of(runtime, name)
            listing = [
                {"name": d.key, "title": d.title, "updated": clock.iso(d.updated)} for d in found
            ]
            return call.result({"documents": listing}, (f"{d.key}  {d.title}" for d in found))
        document, passages = feature.read_document(runtime, name, key)
    text = "".join(passages)
    return call.result({"name": key, "title": document.title, "text": text}, [text])


def _source_lines(source: DocumentSource, count: int) -> Iterator[str]:
    synced = f"synced {clock.age(source.synced)}" if source.synced else "never synced"
    facts = [source.kind, counted(count, "document"), synced]
    facts += ["removed"] if source.every == NEVER else ["on a schedule"] if source.every else []
    yield f"{source.name}  ({', '.join(facts)})"
    location = "" if source.kind == "text" else source.location
    yield from (f"    {line}" for line in (location, source.error) if line)


def _result_lines(source: DocumentSource, results: Sequence[Synced]) -> Iterator[str]:
    yield from (f"  ! {each.name}: {each.detail}" for each in results if each.detail)
    yield feature.tally(source.name, results)
