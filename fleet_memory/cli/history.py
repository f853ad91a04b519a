from collections.abc import Callable
from typing import Annotated

import typer
from typer import Argument, Option

from fleet_memory.app import purging
from fleet_memory.app.guards import guard_patterns
from fleet_memory.app.history import latest_changes, missing_memories
from fleet_memory.app.memories import memories_here
from fleet_memory.cli.invocation import Commands, Invocation, command
from fleet_memory.cli.memories import report_saved
from fleet_memory.cli.options import Name, OptionalName, ScopeOption, Thread
from fleet_memory.core.archive_records import Conversation
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.records import TRASH_DAYS
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime

app = Commands()

Missing = Annotated[bool, Option("--missing", help="All whose files vanished at once.")]
Number = Annotated[int | None, Argument(metavar="[REVISION]", help="Default: the previous text.")]
_RECENT_CHANGES = 20


@command(app, "forget", example="deploys")
def forget(
    call: Invocation,
    name: OptionalName = None,
    purge: Annotated[bool, Option("--purge", help="Erase its text now, for good.")] = False,
    missing: Missing = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Move a memory to the trash. No import brings it back."""
    with call.runtime() as runtime:
        memories = memories_here(runtime, thread)
        action = memories.purge if purge else memories.forget
        if name is None:
            return _for_missing(call, runtime, missing, action, "Forgot")
        if purge:
            return _purge(call, runtime, name, scope, thread)
        memory = memories.forget(name, scope)
        stopped = ", ".join(guard_patterns(runtime).get(memory.id, ()))
    ended = f" It was a guard, and no longer stops {stopped}." * bool(stopped)
    line = (
        f"Forgot {memory.name}.{ended} `fleet-memory restore` can undo that for {TRASH_DAYS} days."
    )
    return call.result(memory.to_json(), [line])


def _purge(call: Invocation, runtime: Runtime, name: str, scope: Scope | None, thread: str) -> None:
    notes: list[str] = []
    related: list[purging.TypedWords] = []
    knew: list[Conversation] = []
    if words := purging.typed_words_named(runtime, name):
        is_pending, turns = purging.purge_typed_words(runtime, words)
        id_, name = words.id, f"the {words.kind}"
    else:
        purged = purging.purge_memory(runtime, name, scope, thread)
        memory, is_pending, turns, notes, related, knew = purged
        id_, name = memory.id, memory.name
    pending = " Erasing its last traces is pending; `status` tells when it is done." * is_pending
    result = {"id": id_, "name": name, "pending": is_pending, "turns": turns, "notes_left": notes}
    result["related"] = [{"id": each.id, "kind": each.kind, "text": each.text} for each in related]
    result["conversations"] = [each.id for each in knew]
    lines = [f"Purged {name}.{purging.erased_turns_message(turns)}{pending}", *notes]
    lines += purging.conversation_lines(knew)
    asks = call.is_interactive
    call.result(result, lines if asks else [*lines, *map(purging.related_line, related)])
    for each in related if asks else ():
        call.say(purging.related_line(each))
        is_agreed = typer.confirm("Erase it now?")
        if is_agreed and (words := purging.typed_words_named(runtime, each.id)):
            purging.purge_typed_words(runtime, words)


@command(app, "restore", example="deploys")
def restore(
    call: Invocation,
    name: OptionalName = None,
    missing: Missing = False,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Bring a memory back from the trash, or write its lost or broken file again."""
    with call.runtime() as runtime:
        memories = memories_here(runtime, thread)
        if name is None:
            return _for_missing(call, runtime, missing, memories.restore, "Restored")
        memory = memories.restore(name, scope)
    return call.result(memory.to_json(), [f"Restored {memory.name} ({memory.where})."])


@command(app, "log", example="deploys")
def log(
    call: Invocation, name: OptionalName = None, scope: ScopeOption = None, thread: Thread = ""
) -> None:
    """Show a memory's revisions with their diffs, or the latest changes to any."""
    with call.runtime(create=False) as runtime:
        id_ = memories_here(runtime, thread).history(name, scope)[0].memory_id if name else ""
        changes = latest_changes(runtime, -1 if name else _RECENT_CHANGES, 0, id_)
        entries = [each.to_json() for each in changes]
    heading = "{name}, revision {revision}: {action} by {by}, {at}\n{diff}"
    call.result(entries, [heading.format(**entry) for entry in entries] or ["No changes yet."])


@command(app, "revert", example="deploys 2")
def revert(
    call: Invocation,
    name: Name,
    number: Number = None,
    revision: Annotated[int | None, Option(help="The same, as an option.")] = None,
    scope: ScopeOption = None,
    thread: Thread = "",
) -> None:
    """Bring back an earlier revision's text, as a new revision."""
    with call.runtime() as runtime:
        memories = memories_here(runtime, thread)
        report_saved(call, memories.revert(name, revision if number is None else number, scope))


def _for_missing(
    call: Invocation, runtime: Runtime, missing: bool, action: Callable[[str], Memory], verb: str
) -> None:
    if not missing:
        raise typer.BadParameter("Name a memory, or give --missing.")
    names = [action(memory.id).name for memory in missing_memories(runtime)]
    call.result({"names": names}, [f"{verb} {counted(len(names), 'memory', 'memories')}."])
