"""Saving, reading and finding memories."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from fleet_memory.cli.editor import edit_in_editor
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.options import Name, ScopeOption, Thread
from fleet_memory.core import clock
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.text import decode, shorten
from fleet_memory.recall.search import DEFAULT_LIMIT, search
from fleet_memory.store.health import store_attention
from fleet_memory.store.operations import Draft, Memories, Saved
from fleet_memory.store.records import State

app = typer.Typer()


@command(app, "save")
def save(
    call: Invocation,
    name: Annotated[str, typer.Argument(help="A short name.")],
    description: Annotated[str, typer.Option(help="One line, shown in the index.")],
    body: Annotated[str, typer.Option(help="The text; - reads it from stdin.")],
    scope: Annotated[
        Scope | None, typer.Option(case_sensitive=False, help="For a new memory; default project.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--type", help="user, feedback, project, reference or any word.")
    ] = None,
    revision: Annotated[int | None, typer.Option(help="The revision that this replaces.")] = None,
    thread: Thread = "",
) -> None:
    """Save a memory, or replace one whose revision you name.

    Example: fleet-memory save deploys --description "Staging first" --body "Then production."
    """
    text = decode(sys.stdin.buffer.read()).removesuffix("\n") if body == "-" else body
    with call.runtime() as runtime:
        draft = Draft(name, description, text, scope, kind, revision)
        report_saved(call, Memories(runtime.store, runtime.owner(thread)).save(draft))


@command(app, "show")
def show(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Print one memory.

    Example: fleet-memory show deploys
    """
    with call.runtime(create=False) as runtime:
        memory = Memories(runtime.store, runtime.owner(thread)).read(name, scope)
    facts = [memory.where, f"type {memory.type}", f"revision {memory.revision}", f"id {memory.id}"]
    lines = [
        memory.name + (" (pinned)" if memory.pinned else ""),
        f"  {', '.join(facts)}",
        f"  changed {clock.age(memory.updated)} by {memory.author.agent}",
        *([f"  from {memory.origin}"] if memory.origin else []),
    ]
    call.result(memory.to_json(), [*lines, "", memory.description, "", memory.body])


@command(app, "list")
def list_(
    call: Invocation,
    everything: Annotated[bool, typer.Option("--all", help="Every project and thread.")] = False,
    trash: Annotated[bool, typer.Option("--trash", help="Forgotten memories instead.")] = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """List this project's memories and the user's, pinned first.

    Example: fleet-memory list --all
    """
    with call.runtime(create=False) as runtime:
        places = None if everything else runtime.store.places(runtime.owner(thread))
        records = runtime.store.records.ranked(places, state=State.TRASHED if trash else State.LIVE)
        call.warn(*(item.message for item in store_attention(runtime.store)))
    found = [record.memory for record in records if scope in (None, record.memory.scope)]
    empty = (
        "The trash is empty." if trash else "No memories here. `list --all` shows every project."
    )
    call.result([memory.to_json() for memory in found], _rows(found) if found else [empty])


@command(app, "search")
def search_(
    call: Invocation,
    query: Annotated[list[str], typer.Argument(help="Any words; * lists.")],
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = DEFAULT_LIMIT,
    kind: Annotated[str | None, typer.Option("--type", help="Only this type.")] = None,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Find memories, best first.

    Example: fleet-memory search how do we deploy
    """
    with call.runtime(create=False) as runtime:
        found = search(runtime.store, runtime.owner(thread), " ".join(query), limit, kind, scope)
    call.result(
        {"results": [memory.to_json() for memory in found.memories], "complete": found.complete},
        _rows(found.memories) if found.memories else ["No memory matches."],
    )


@command(app, "edit")
def edit(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Edit a memory in $VISUAL or $EDITOR.

    Example: fleet-memory edit deploys
    """
    with call.runtime(create=False) as runtime:
        memories = Memories(runtime.store, runtime.owner(thread))
        report_saved(call, edit_in_editor(memories, memories.to_change(name, scope)))


@command(app, "pin")
def pin(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Put a memory first in every session's index.

    Example: fleet-memory pin deploys
    """
    with call.runtime() as runtime:
        memory = Memories(runtime.store, runtime.owner(thread)).pin(name, True, scope)
    call.result(memory.to_json(), [f"Pinned {memory.name}."])


@command(app, "unpin")
def unpin(call: Invocation, name: Name, scope: ScopeOption = None, thread: Thread = "") -> None:
    """Take a memory's pin away.

    Example: fleet-memory unpin deploys
    """
    with call.runtime() as runtime:
        memory = Memories(runtime.store, runtime.owner(thread)).pin(name, False, scope)
    call.result(memory.to_json(), [f"Unpinned {memory.name}."])


def report_saved(call: Invocation, saved: Saved) -> None:
    memory = saved.memory
    line = (
        f"{saved.outcome.capitalize()} {memory.name} ({memory.where}, revision {memory.revision})."
    )
    call.result(memory.to_json() | {"outcome": saved.outcome}, [line])


def _rows(memories: Iterable[Memory]) -> Iterator[str]:
    for memory in memories:
        facts = [memory.where, clock.age(memory.updated), *(["pinned"] if memory.pinned else [])]
        yield f"{memory.name}  ({', '.join(facts)})\n    {shorten(memory.description, 160)}"
