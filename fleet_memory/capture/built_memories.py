"""Saving what the model has built from conversations, by the same rules as an agent's saves."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence

from fleet_memory.core import words
from fleet_memory.core.errors import Forgotten, InvalidInput, NotAllowed, SecretFound
from fleet_memory.core.filters import Filters
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import BUILT, Content, Memory, ScopeRef
from fleet_memory.core.names import name_key
from fleet_memory.core.records import State
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import TEXT_MODEL, Principal
from fleet_memory.store.reconcile import reconcile
from fleet_memory.store.store import Store

SUMMARIES, BELIEFS = "summaries", "beliefs"
"""The author names recorded on memories that the model built."""
_SAME_WORDS = 0.6
_COMPARED = 5


def is_model_authored(store: Store, memory: Memory) -> bool:
    """Return whether the model built this memory and nobody else has ever changed its text."""
    history = store.records.history(memory.id)
    rewrites = (
        b for a, b in itertools.pairwise(history) if a.content.note_hash != b.content.note_hash
    )
    return memory.is_built and all(each.author.agent in (SUMMARIES, BELIEFS) for each in rewrites)


def related(store: Store, scope_refs: Sequence[ScopeRef], text: str, most: int) -> list[Memory]:
    store.index.catch_up()
    numbers = store.index.matches(words.terms(text), scope_refs, Filters(), most)
    records = store.verified(list(filter(None, map(store.records.numbered, numbers))))
    return [record.memory for record in records if View(store, TEXT_MODEL).may_see(record.memory)]


def build(
    runtime: Runtime,
    principal: Principal,
    scope_ref: ScopeRef,
    content: Content,
    sources: Sequence[str],
) -> bool:
    """Create a model-built memory, or update a similar one. Return False if not allowed.

    `sources` are the ids of the conversations that it comes from.
    """
    store = runtime.store
    reconcile(store)
    alike = next(
        (m for m in related(store, [scope_ref], content.body, _COMPARED) if _are_alike(m, content)),
        None,
    )
    origin = f"{BUILT}{digest(f'{scope_ref.key} {name_key(content.name)}')[:12]}"
    refusals = (Forgotten, InvalidInput, NotAllowed, SecretFound)
    with contextlib.suppress(*refusals), store.writing() as writer:
        record = store.records.named(content.name, scope_ref) or (
            alike and store.records.get(alike.id)
        )
        if not store.derivations.forgotten().isdisjoint(sources):
            return False
        held = writer.proposals.id_of_new(content.name, principal.author, scope_ref.scope)
        change = Change(Action.BUILD, principal, scope_ref, content, held or "", origin=origin)
        if record:
            current = record.memory
            if (
                record.state is not State.LIVE
                or current.agents
                or not is_model_authored(store, current)
            ):
                return False
            content = current.content._replace(description=content.description, body=content.body)
            change = change._replace(
                content=content, memory_id=current.id, revision=current.revision
            )
        memory = writer.apply(change)
        for source in sources:
            store.derivations.add(source, memory.id)
        return True
    return False


def _are_alike(memory: Memory, content: Content) -> bool:
    one, other = (set(words.terms(each.body, None)) for each in (memory, content))
    return len(one & other) >= _SAME_WORDS * len(one | other)
