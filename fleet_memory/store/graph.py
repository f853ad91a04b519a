"""Links between memories: typed ones, which hold ids, and `[[name]]` ones in a body."""

from __future__ import annotations

import json
from typing import NamedTuple

from fleet_memory.core.memory import Memory, ScopeRef
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.properties import with_parents
from fleet_memory.policy import lookup
from fleet_memory.store.database import Database
from fleet_memory.store.principal import Principal
from fleet_memory.store.records import State
from fleet_memory.store.store import Store

MENTIONS = "mentions"


class Neighbour(NamedTuple):
    relation: str
    memory: Memory
    outgoing: bool

    @property
    def arrow(self) -> str:
        name = self.memory.name
        return f"{self.relation} -> {name}" if self.outgoing else f"<- {self.relation} {name}"


def record_links(db: Database, memory: Memory, is_kept: bool) -> None:
    """Called with every change, so that links can be followed backwards without a scan."""
    db.execute("DELETE FROM links WHERE source = ?", (memory.id,))
    mentions = [(MENTIONS, f"name:{name_key(name)}") for name in mentioned_names(memory.body)]
    for relation, target in [*memory.links, *mentions] if is_kept else ():
        db.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (memory.id, relation, target))


def record_former_name(db: Database, before: Memory, after: Memory) -> None:
    """So that `[[name]]` mentions survive a rename. An erased memory has no name."""
    if not after.name:
        db.execute("DELETE FROM former_names WHERE memory_id = ?", (after.id,))
    elif (key := name_key(before.name)) != name_key(after.name):
        db.execute("INSERT OR IGNORE INTO former_names VALUES (?, ?)", (key, after.id))


def neighbours(
    store: Store, principal: Principal, memory: Memory, most: int = -1
) -> list[Neighbour]:
    """Both directions, of the memories that the caller can see. `most` limits the incoming."""

    def resolved(name: str) -> Memory | None:
        live = lookup.candidates(store, principal, name, None, [State.LIVE])
        for gone in (
            () if live else lookup.candidates(store, principal, name, None, [State.TRASHED])
        ):
            survivor = store.db.one(
                "SELECT survivor FROM merges WHERE absorbed = ?", (gone.memory.id,)
            )
            live += (
                lookup.candidates(store, principal, survivor, None, [State.LIVE])
                if survivor
                else []
            )
        found = store.verified(live or lookup.renamed(store, principal, name))
        return next((r.memory for r in found if r.memory.visible_to(principal.agent)), None)

    outgoing = [*memory.links, *((MENTIONS, name) for name in mentioned_names(memory.body))]
    found = [Neighbour(kind, to, True) for kind, name in outgoing if (to := resolved(name))]
    former = store.db.column("SELECT name_key FROM former_names WHERE memory_id = ?", (memory.id,))
    by_name = [
        f"name:{key}"
        for key in (name_key(memory.name), *former)
        if (meant := resolved(key)) and meant.id == memory.id  # a nearer namesake takes them
    ]
    places = {*store.places(principal), memory.place}
    rows = store.db.execute(
        "SELECT relation, source FROM links WHERE target IN "
        "(SELECT ?1 UNION SELECT value FROM json_each(?2) "
        "UNION SELECT absorbed FROM merges WHERE survivor = ?1) LIMIT ?3",
        (memory.id, json.dumps(by_name), most),
    )

    def is_meant_from(elsewhere: ScopeRef, relation: str) -> bool:
        """The owner who has picked a place is told of links from the other ones too."""
        if principal.place is None or relation != MENTIONS:
            return principal.place is not None
        there = lookup.candidates(store, Principal(place=elsewhere), memory.name, None)
        return bool(there) and there[0].memory.id == memory.id

    for relation, source in rows.fetchall():
        origin = resolved(source)
        if origin and (origin.place in places or is_meant_from(origin.place, relation)):
            found.append(Neighbour(relation, origin, False))
    typed = {(each.memory.id, each.outgoing) for each in found if each.relation != MENTIONS}
    return [
        each
        for each in dict.fromkeys(found)
        if each.memory.id != memory.id
        and not (each.relation == MENTIONS and (each.memory.id, each.outgoing) in typed)
    ]


def record_tags(db: Database, memory: Memory, is_kept: bool) -> None:
    db.execute("DELETE FROM tags WHERE memory_id = ?", (memory.id,))
    for tag in with_parents(memory.tags) if is_kept else ():
        db.execute("INSERT INTO tags VALUES (?, ?)", (memory.id, tag))
