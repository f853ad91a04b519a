"""Erasing conversations: on request with all that was built from them, or by their age."""

from __future__ import annotations

from collections.abc import Sequence

from fleet_memory.capture.backfill import mark_turns_as_seen
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory
from fleet_memory.policy.approval import Review
from fleet_memory.runtime import Runtime
from fleet_memory.store.change import Action, Change
from fleet_memory.store.conversations import Conversations
from fleet_memory.store.database import marks
from fleet_memory.store.principal import Principal
from fleet_memory.store.proposals import ProposalKind
from fleet_memory.store.records import KEPT, Record, State
from fleet_memory.store.retention import days_ago
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings


def with_subagents(store: Store, conversation_id: str) -> list[str]:
    ids = [conversation_id]
    for parent in ids:
        children = Conversations(store.archive()).where("parent = ?", (parent,))
        ids += (c.id for c in children if "subagent" in c.kinds and c.id not in ids)
    return ids


def derived_from(store: Store, ids: Sequence[str]) -> list[Record]:
    """What the model built from them, and whatever is in their threads."""
    query = f"SELECT memory_id FROM derivations WHERE conversation IN ({marks(ids)})"
    threads = [place.key for id_ in ids if (place := Principal(thread=id_).thread_place)]
    found = store.db.column(query, ids)
    found += store.db.column(f"SELECT id FROM memories WHERE place IN ({marks(threads)})", threads)
    return _records(store, found)


def saved_in(store: Store, ids: Sequence[str]) -> list[Record]:
    """The memories that its agent created."""
    query = "SELECT memory_id FROM revisions WHERE number = 1 AND "
    return _records(
        store, store.db.column(f"{query} json_extract(author, '$[1]') IN ({marks(ids)})", ids)
    )


def dependents(store: Store, conversation_id: str) -> tuple[list[str], list[str]]:
    """What goes with it, and the names of the other memories that its agent saved."""
    ids = with_subagents(store, conversation_id)
    derived = [record.memory.name for record in derived_from(store, ids)]
    saved = [r.memory.name for r in saved_in(store, ids) if r.memory.name not in derived]
    held = (
        e for e in Review(store, ProposalKind.HELD).pending() if e.proposal.author.session in ids
    )
    return [*derived, *(f"the held change: {each.title}" for each in held)], saved


def forget_conversation(runtime: Runtime, conversation_id: str, saved_too: bool) -> list[Memory]:
    """Gives the memories that went with it. Its text goes with the purge that this starts."""
    store = runtime.store
    ids = with_subagents(store, conversation_id)
    with store.writing() as writer:
        for id_ in ids:
            store.db.execute("INSERT OR IGNORE INTO forgotten_conversations VALUES (?)", (id_,))
        doomed = [*derived_from(store, ids), *(saved_in(store, ids) if saved_too else ())]
        memories = list({record.memory.id: record for record in doomed}.values())
        for record in memories:
            memory = record.memory
            for action in (Action.FORGET, Action.PURGE)[record.state not in KEPT :]:
                writer.apply(Change(action, Principal(), memory.place, memory.content, memory.id))
        derived = set(
            store.db.column(
                f"SELECT memory_id FROM derivations WHERE conversation IN ({marks(ids)})", ids
            )
        )
        for held in writer.proposals.all(ProposalKind.HELD):
            if held.author.session in ids or any(c.memory_id in derived for c in held.changes):
                writer.proposals.drop(held.id)
        store.db.put("purge_pending", new_id())
    mark_turns_as_seen(runtime, ids)
    return [record.memory for record in memories]


def expired(store: Store) -> list[str]:
    days = saved_settings(store.db).get("conversation_days")
    query = "SELECT id FROM conversations WHERE touched < ?"
    return store.archive().column(query, (days_ago(store.db, days),)) if days else []


def expire_conversations(store: Store) -> None:
    """What was built from them stays."""
    if ids := expired(store):
        with store.archive().transaction():
            Conversations(store.archive()).delete(ids)
            store.db.put("purge_pending", new_id())


def _records(store: Store, memory_ids: Sequence[str]) -> list[Record]:
    records = filter(None, map(store.records.get, dict.fromkeys(memory_ids)))
    return [record for record in records if record.state is not State.PURGED]
