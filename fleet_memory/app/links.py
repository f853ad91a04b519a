"""The memories that one memory links to, and those that link to it."""

from typing import NamedTuple

from fleet_memory.core.memory import MENTIONS, Memory, ScopeRef
from fleet_memory.core.names import mentioned_names, name_key
from fleet_memory.core.records import State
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

    def resolved(name: str) -> Memory | None:
        live = lookup.candidates(store, principal, name, None, [State.LIVE])
        for gone in (
            () if live else lookup.candidates(store, principal, name, None, [State.TRASHED])
        ):
            survivor = store.records.survivor_of(gone.memory.id)
            live += (
                lookup.candidates(store, principal, survivor, None, [State.LIVE])
                if survivor
                else []
            )
        found = store.verified(live or lookup.renamed(store, principal, name))
        return next((r.memory for r in found if principal.may_see(r.memory)), None)

    outgoing = outgoing_links(memory)
    found = [Neighbour(kind, to, True) for kind, name in outgoing if (to := resolved(name))]
    former = store.records.former_name_keys(memory.id)
    by_name = [
        key
        for key in (name_key(memory.name), *former)
        if (meant := resolved(key)) and meant.id == memory.id  # a nearer namesake takes them
    ]
    scope_refs = {*View(store, principal).scope_refs(), memory.scope_ref}
    rows = store.records.links_to(memory.id, by_name, most)

    def counts_from_scope(elsewhere: ScopeRef, relation: str) -> bool:
        """Return whether to show a link from a scope outside the caller's view.

        Only an owner who has picked a scope sees these, and a mention only if it resolves to this
        memory from there.
        """
        if principal.scope_ref is None or relation != MENTIONS:
            return principal.scope_ref is not None
        there = lookup.candidates(store, OWNER._replace(scope_ref=elsewhere), memory.name, None)
        return bool(there) and there[0].memory.id == memory.id

    for relation, source in rows:
        origin = resolved(source)
        if origin and (
            origin.scope_ref in scope_refs or counts_from_scope(origin.scope_ref, relation)
        ):
            found.append(Neighbour(relation, origin, False))
    return distinct_links(memory, found)


def outgoing_links(memory: Memory) -> list[tuple[str, str]]:
    """Return the relation and the target's id or name for each of its links and mentions."""
    return [*memory.links, *((MENTIONS, name) for name in mentioned_names(memory.body))]


def distinct_links(memory: Memory, found: list[Neighbour]) -> list[Neighbour]:
    """Drop repeats, links to the memory itself, and mentions that a typed link covers."""
    typed = {(each.memory.id, each.outgoing) for each in found if each.relation != MENTIONS}
    return [
        each
        for each in dict.fromkeys(found)
        if each.memory.id != memory.id
        and not (each.relation == MENTIONS and (each.memory.id, each.outgoing) in typed)
    ]
