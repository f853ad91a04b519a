"""Finding the problems in the store that need the user's attention."""

from collections.abc import Iterator, Sequence

from fleet_memory.core.errors import Attention
from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.records import State
from fleet_memory.core.text import counted
from fleet_memory.platform import terminal
from fleet_memory.store import meta
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import UNSAFE_COMMANDS

_UNWRITTEN = "Close any program that has it open, and check the disk and its folder."


def store_attention(store: Store, closed: Sequence[ScopeRef] = ()) -> list[Attention]:
    """No memory in the `closed` scopes is named."""
    root, hidden = store.home.memories, set(store.records.ids_in(closed))
    unnamed = {record.path for record in map(store.records.get, hidden) if record}
    found = [
        Attention("withheld", f"{root / path} is withheld from agents: {reason}")
        for path, reason in store.db.execute("SELECT path, reason FROM withheld_files")
        if path not in unnamed
    ]
    found += [
        Attention("unwritten", f"{root / path} cannot be updated. {_UNWRITTEN}")
        for path in store.db.column("SELECT path FROM pending_files")
        if path not in unnamed
    ]
    if missing := sum(store.records.counts(State.MISSING).values()):
        message = (
            f"{counted(missing, 'memory file')} vanished at once from {root}. Write them again "
            "with `fleet-memory restore --missing`. If you meant to delete them, run "
            "`fleet-memory forget --missing`."
        )
        found.append(Attention("missing", message))
    found += _guard_attention(store, hidden)
    if store.db.get(meta.PURGE_PENDING):
        found.append(Attention("purge", "A purge is not finished; every command tries it again."))
    if store.db.get(meta.REBUILT):
        message = (
            f"{store.home.state} was lost or emptied, and has been rebuilt from the files. "
            "`fleet-memory doctor --fix` puts a backup back if there is one, and says what is gone."
        )
        found.append(Attention("rebuilt", message))
    if store.db.get(meta.COPIED_BACK) or any(store.home.root.glob("state*[Cc]onflict*")):
        message = (
            f"{store.home.root} is being copied between machines. Each copy overwrites the other's "
            "changes, so an edit may be gone or a forgotten memory back. Give each machine a home "
            "of its own and join them with `fleet-memory sync`; then delete any conflicted copy "
            "of state.db and run `fleet-memory doctor --fix`."
        )
        found.append(Attention("copied", message))
    return found + unsafe_command_attention(store)


def _guard_attention(store: Store, hidden: set[str]) -> Iterator[Attention]:
    guards = store.guards
    for id_, guard in guards.all().items():
        record = store.records.get(id_)
        if id_ in hidden or not (guard.patterns and record and guards.is_in_force(record)):
            continue
        memory, agree = (
            record.memory,
            terminal.join(["fleet-memory", "guard", id_, *guard.patterns]),
        )
        if record.state is State.TRASHED:
            yield Attention(
                "guard_lifted",
                f"{store.records.last_changer(memory).credit} forgot the memory of the guard "
                f"{memory.name} elsewhere, and the guard still holds. "
                f"`fleet-memory restore {id_}` brings the memory back, "
                f"and `fleet-memory guard {id_} --off` agrees.",
            )
        elif memory.successor:
            yield Attention(
                "guard_superseded",
                f"{memory.successor} has taken the place of the guard {memory.name}, which still "
                f"stops calls and gives its old text. `fleet-memory guard {id_} --off` ends it.",
            )
        elif not guard.agrees_with(memory.content):
            yield Attention(
                "guard_changed",
                f"{memory.author.credit} changed the memory of the guard {memory.name}, and the "
                f"guard does not give that text. `fleet-memory log {id_}` shows the change, "
                f"`fleet-memory revert {id_}` takes it back, and `{agree}` agrees.",
            )
    for id_, (member, *patterns) in guards.offers().items():
        if (record := store.records.get(id_)) and record.state is State.LIVE:
            yield Attention(
                "guard_offered",
                f"{member} has {record.memory.name} stop {', '.join(patterns)}. `fleet-memory "
                f"guard {id_}` does so for you too, and `fleet-memory guard {id_} --off` declines.",
            )


def unsafe_command_attention(store: Store) -> list[Attention]:
    message = (
        "An earlier fleet-memory's hooks run the file that a variable `f` names, and could not "
        "be replaced in"
    )
    failures = store.db.get(UNSAFE_COMMANDS) or ()
    return [Attention("unsafe_command", f"{message} {failure}") for failure in failures]


def held_notice(count: int) -> str:
    waiting = counted(count, "memory change waits", "memory changes wait")
    return f"{waiting} for your approval: run `fleet-memory review`."
