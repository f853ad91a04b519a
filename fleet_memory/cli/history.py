"""The `forget`, `restore`, `log` and `revert` commands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

import typer

from fleet_memory.app.memories import Memories
from fleet_memory.capture.transcript_tail import read_new_turns
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.memories import report_saved
from fleet_memory.cli.options import Name, OptionalName, ScopeOption, Thread
from fleet_memory.core import clock
from fleet_memory.core.diffs import content_diff
from fleet_memory.core.errors import is_damage, tolerating
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import Revision, State
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.store import Store
from fleet_memory.worker.purge import TRASH_DAYS, about_turns, finish_purges, turns_erased_with

app = typer.Typer(rich_markup_mode=None)

Missing = Annotated[bool, typer.Option("--missing", help="All whose files vanished at once.")]
_RECENT_CHANGES = 20


@command(app, "forget")
def forget(
    call: Invocation,
    name: OptionalName = None,
    purge: Annotated[bool, typer.Option("--purge", help="Erase its text now, for good.")] = False,
    missing: Missing = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Move a memory to the trash. No import brings it back.

    Example: fleet-memory forget deploys
    """
    with call.runtime() as runtime:
        memories = Memories(runtime.store, runtime.principal(thread))
        action = memories.purge if purge else memories.forget
        if name is None:
            return _for_missing(call, runtime, missing, action, "Forgot")
        if purge:
            with tolerating(is_damage):
                read_new_turns(runtime)  # so that the turns just said are counted too
        memory = action(name, scope)
        erased = finish_purges(runtime.store)
        turns = turns_erased_with(runtime.store, memory.id) if purge else 0
    if not purge:
        line = f"Forgot {memory.name}. `fleet-memory restore` can undo that for {TRASH_DAYS} days."
        return call.result(memory.to_json(), [line])
    pending = (
        "" if erased else " Erasing its last traces is pending; `status` tells when it is done."
    )
    result = {"id": memory.id, "name": memory.name, "pending": not erased, "turns": turns}
    return call.result(result, [f"Purged {memory.name}.{about_turns(turns)}{pending}"])


@command(app, "restore")
def restore(
    call: Invocation,
    name: OptionalName = None,
    missing: Missing = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Bring a memory back from the trash, or write its lost or broken file again.

    Example: fleet-memory restore deploys
    """
    with call.runtime() as runtime:
        memories = Memories(runtime.store, runtime.principal(thread))
        if name is None:
            return _for_missing(call, runtime, missing, memories.restore, "Restored")
        memory = memories.restore(name, scope)
    return call.result(memory.to_json(), [f"Restored {memory.name} ({memory.where})."])


@command(app, "log")
def log(
    call: Invocation, name: OptionalName = None, scope: ScopeOption = None, thread: Thread = ""
) -> None:
    """Show a memory's revisions with their diffs, or the latest changes to any.

    Example: fleet-memory log deploys
    """
    with call.runtime(create=False) as runtime:
        if name is None:
            revisions = runtime.store.records.latest_revisions(_RECENT_CHANGES)
        else:
            revisions = Memories(runtime.store, runtime.principal(thread)).history(name, scope)[
                ::-1
            ]
        entries = [_entry(runtime.store, revision) for revision in revisions]
    heading = "{name}, revision {revision}: {action} by {by}, {at}\n{diff}"
    call.result(entries, [heading.format(**entry) for entry in entries] or ["No changes yet."])


@command(app, "revert")
def revert(
    call: Invocation,
    name: Name,
    number: Annotated[
        int | None, typer.Argument(metavar="[REVISION]", help="Default: the previous text.")
    ] = None,
    revision: Annotated[int | None, typer.Option(help="The same, as an option.")] = None,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Bring back an earlier revision's text, as a new revision.

    Example: fleet-memory revert deploys 2
    """
    with call.runtime() as runtime:
        memories = Memories(runtime.store, runtime.principal(thread))
        report_saved(call, memories.revert(name, revision if number is None else number, scope))


def _for_missing(
    call: Invocation, runtime: Runtime, missing: bool, action: Callable[[str], Memory], verb: str
) -> None:
    if not missing:
        raise typer.BadParameter("Name a memory, or give --missing.")
    records = runtime.store.records.ranked(None, state=State.MISSING)
    names = [action(record.memory.id).name for record in records]
    finish_purges(runtime.store)
    call.result({"names": names}, [f"{verb} {counted(len(names), 'memory', 'memories')}."])


def _entry(store: Store, revision: Revision) -> dict[str, Any]:
    earlier = store.records.revision(revision.memory_id, revision.number - 1)
    return {
        "id": revision.memory_id,
        "name": revision.content.name or "(purged)",
        "revision": revision.number,
        "action": revision.action,
        "at": clock.iso(revision.at),
        "author": revision.author._asdict(),
        "by": revision.author.credit,
        "diff": content_diff(earlier.content if earlier else None, revision.content),
    }
