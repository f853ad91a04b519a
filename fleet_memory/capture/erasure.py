"""Erasing conversations: on request with all that was built from them, or by their age."""

from collections.abc import Sequence

from fleet_memory.capture.transcript_tail import mark_turns_as_seen
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import ProposalKind, Record, State
from fleet_memory.policy.approval import Review
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.principal import OWNER
from fleet_memory.store.store import Store
from fleet_memory.store.traces import blank_trace


def with_subagents(store: Store, conversation_id: str) -> list[str]:
    ids = [conversation_id]
    for parent in ids:
        children = store.archive().conversations.children(parent)
        ids += (c.id for c in children if "subagent" in c.kinds and c.id not in ids)
    return ids


def derived_from(store: Store, ids: Sequence[str]) -> list[Record]:
    """Return the memories that the model built from these conversations, or in their threads."""
    threads = [scope_ref for id_ in ids if (scope_ref := OWNER._replace(thread=id_).thread_scope)]
    return _records(store, [*store.derivations.built_from(ids), *store.records.ids_in(threads)])


def saved_in(store: Store, ids: Sequence[str]) -> list[Record]:
    """Return the memories that agents created during these conversations."""
    return _records(store, store.records.created_in(ids))


def dependents(store: Store, conversation_id: str) -> tuple[list[str], list[str]]:
    """Return the names of what is erased with a conversation, and of other memories saved in it."""
    ids = with_subagents(store, conversation_id)
    derived = [record.memory.name for record in derived_from(store, ids)]
    saved = [r.memory.name for r in saved_in(store, ids) if r.memory.name not in derived]
    pending = Review(store, ProposalKind.HELD).pending()
    held = (each for each in pending if each.proposal.author.session in ids)
    return [*derived, *(f"the held change: {each.title}" for each in held)], saved


def forget_conversation(runtime: Runtime, conversation_id: str, saved_too: bool) -> list[Memory]:
    """Forget a conversation, and return the memories that were purged with it.

    Its text is erased by the purge that this schedules.
    """
    store = runtime.store
    ids = with_subagents(store, conversation_id)
    with store.writing() as writer:
        for id_ in ids:
            store.derivations.forget(id_)
            store.usage.erase_subjects(id_)
        doomed = [*derived_from(store, ids), *(saved_in(store, ids) if saved_too else ())]
        memories = list({record.memory.id: record for record in doomed}.values())
        for record in memories:
            writer.purge(record)
            if record.memory.is_learned:  # the other conversations that it rests on stay
                blank_trace(store, record.memory.id)
        derived = set(store.derivations.built_from(ids))
        kinds = (ProposalKind.HELD, ProposalKind.CORRECTION)
        for held in [each for kind in kinds for each in writer.proposals.all(kind)]:
            if held.author.session in ids or any(c.memory_id in derived for c in held.changes):
                writer.proposals.drop(held.id)
        store.put(meta.PURGE_PENDING, new_id())
    mark_turns_as_seen(runtime, ids)
    return [record.memory for record in memories]


def expired_conversations(store: Store) -> list[str]:
    days = store.settings().conversation_days
    talk = store.archive().conversations
    return [each.id for each in talk.touched_before(store.days.ago(days))] if days else []


def expire_conversations(store: Store) -> None:
    """Delete the conversations past the retention limit, keeping the memories built from them."""
    if days := store.settings().conversation_days:
        surveys = store.archive().surveys
        surveys.delete(surveys.unlogged_before(store.days.ago(days)))
    if ids := expired_conversations(store):
        with store.archive().transaction():
            store.archive().conversations.delete(ids)
            with store.transaction():
                for id_ in ids:
                    store.usage.erase_subjects(id_)
                store.put(meta.PURGE_PENDING, new_id())


def _records(store: Store, memory_ids: Sequence[str]) -> list[Record]:
    records = filter(None, map(store.records.get, dict.fromkeys(memory_ids)))
    return [record for record in records if record.state is not State.PURGED]
