"""The memories that one memory links to, and those that link to it."""

from typing import NamedTuple

from fleet_memory.core.memory import MENTIONS, Memory, ScopeRef
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.records import Record, State
from fleet_memory.policy import lookup
from fleet_memory.policy.view import View
from fleet_memory.store.principal import OWNER, Principal
from fleet_memory.store.store import Store


class Neighbour(NamedTuple):
    relation: str
    memory: Memory
    outgoing: bool

    @property
    def arrow(self) -> str:
        name = self.memory.name
        return f"{self.relation} -> {name}" if self.outgoing else f"<- {self.relation} {name}"


def neighbours(
    store: Store, principal: Principal, memory: Memory, most: int = -1
) -> list[Neighbour]:
    """Return the visible memories linked to or from this one. `most` limits incoming links."""

    def in_state(name: str, state: State) -> list[Record]:
        return lookup.candidates(store, principal, name, None, [state])

    def resolve(name: str) -> Memory | None:
        live = in_state(name, State.LIVE)
        for gone in [] if live else in_state(name, State.TRASHED):
            if survivor := store.records.survivor_of(gone.memory.id):
                live += in_state(survivor, State.LIVE)
        found = store.verified(live or lookup.formerly_named(store, principal, name))
        return next((r.memory for r in found if principal.may_see(r.memory)), None)

    outgoing = outgoing_links(memory)
    found = [Neighbour(kind, to, True) for kind, name in outgoing if (to := resolve(name))]
    keys = (name_key(memory.name), *store.records.former_name_keys(memory.id))
    # A nearer namesake takes the links by name.
    by_name = [key for key in keys if (meant := resolve(key)) and meant.id == memory.id]
    scope_refs = {*View(store, principal).scope_refs(), memory.scope_ref}
    rows = store.records.links_to(memory.id, by_name, most)

    def counts_from_scope(scope_ref: ScopeRef, relation: str) -> bool:
        """Return whether to show a link from a scope.

        Only an owner who has picked a scope sees those from outside their view, and a mention only
        if it resolves to this memory from there.
        """
        if scope_ref in scope_refs:
            return True
        if principal.scope_ref is None or relation != MENTIONS:
            return principal.scope_ref is not None
        there = lookup.candidates(store, OWNER._replace(scope_ref=scope_ref), memory.name, None)
        return bool(there) and there[0].memory.id == memory.id

    for relation, source in rows:
        origin = resolve(source)
        if origin and counts_from_scope(origin.scope_ref, relation):
            found.append(Neighbour(relation, origin, False))
    return distinct_links(memory, found)


def outgoing_links(memory: Memory) -> list[tuple[str, str]]:
    """Return the relation and the target's id or name for each of its links and mentions."""
    return [*memory.links, *((MENTIONS, name) for name in mentioned_names(memory.body))]


def distinct_links(memory: Memory, found: list[Neighbour]) -> list[Neighbour]:
    """Drop repeats, links to the memory itself, and mentions that a typed link covers."""
    typed = {(each.memory.id, each.outgoing) for each in found if each.relation != MENTIONS}
    others = (each for each in dict.fromkeys(found) if each.memory.id != memory.id)
    return [n for n in others if n.relation != MENTIONS or (n.memory.id, n.outgoing) not in typed]
