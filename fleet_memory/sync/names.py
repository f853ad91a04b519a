"""Two memories that got one name on different devices."""

from __future__ import annotations

from itertools import count

from fleet_memory.core.limits import NAME_CHARACTERS
from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.names import name_key
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import Principal
from fleet_memory.store.records import State
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer
from fleet_memory.sync.local_state import LocalSyncState
from fleet_memory.transfer.comparison import is_same_note

_NAMESAKES = (
    "SELECT id FROM memories WHERE name_key = ? AND place = ? AND id != ? "
    "AND +state IN ('live', 'withheld', 'missing')"
)


def free_name(store: Store, name: str, place: ScopeRef) -> str:
    names = (f"{name[: NAME_CHARACTERS - 8]}-{number}" for number in count(2))
    return next(each for each in names if not store.records.named(each, place))


def resolve_name_clash(store: Store, writer: Writer, memory_id: str, coming: set[str]) -> list[str]:
    """The one that the remote had keeps the name. Gives the new names of the others.

    One that is still `coming` may be about to be renamed, and is settled in its own turn.
    """
    renamed, record = [], store.records.get(memory_id)
    if record is None or record.state is not State.LIVE:
        return []
    memory = record.memory
    for other_id in store.db.column(
        _NAMESAKES, (name_key(memory.name), memory.place.key, memory.id)
    ):
        other = LocalSyncState(store, other_id)
        if other_id in coming or other.record is None:
            continue
        twin, is_live = other.record.memory, other.record.state is State.LIVE
        is_same = is_same_note(twin.content, memory.content) and twin.agents == memory.agents
        if is_same and is_live and not other.agreed and store.is_fresh(other.record):
            memory = _absorb(store, writer, twin, memory)
        else:
            moved = twin if is_live else memory
            content = moved.content._replace(name=free_name(store, moved.name, moved.place))
            writer.apply(Change(Action.SYNC, Principal(), moved.place, content, moved.id))
            renamed.append(content.name)
    return renamed


def _absorb(store: Store, writer: Writer, twin: Memory, memory: Memory) -> Memory:
    writer.apply(Change(Action.ABSORB, Principal(), twin.place, twin.content, twin.id))
    store.db.execute("REPLACE INTO merges VALUES (?, ?, 0)", (twin.id, memory.id))
    store.ledger.reassign(twin.id, memory.id)
    links = tuple(dict.fromkeys(memory.links + twin.links))
    content = memory.content._replace(pinned=memory.pinned or twin.pinned, links=links)
    content = content._replace(properties=content.properties or twin.properties)
    if content == memory.content:
        return memory
    return writer.apply(Change(Action.SYNC, Principal(), memory.place, content, memory.id))
