"""Searching memories, the pack for a prompt, and saving with a hint about duplicates."""

from fleet_memory.app.memories import memories_here, memories_to_write
from fleet_memory.app.saving import Draft, Saved
from fleet_memory.core.memory import Memory
from fleet_memory.policy.view import agent_principal
from fleet_memory.recall.duplicate_hint import DuplicateHint
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.pack import pack_for
from fleet_memory.recall.pack_text import Pack, PackLimits
from fleet_memory.recall.relevance import Occasion
from fleet_memory.recall.search import Query, Results, search
from fleet_memory.runtime import Runtime


def search_memories(runtime: Runtime, query: Query, thread: str = "") -> Results:
    principal = memories_here(runtime, thread).view.principal
    return search(Searcher(runtime.store, principal, runtime.env), query)


def pack_for_prompt(runtime: Runtime, prompt: str, agent: str = "", thread: str = "") -> Pack:
    """Return what a prompt would be given: as whoever is acting, or as the named agent."""
    principal = runtime.principal(thread)
    if agent:
        name = runtime.plugins.agent(runtime.plugins.canonical(agent)).name
        principal = agent_principal(
            runtime.settings, name, principal.checkout, thread, cwd=str(runtime.cwd or "")
        )
    if runtime.store.projects.is_excluded(principal.checkout):  # the owner would see user scope
        return Pack()
    limits = PackLimits.of(runtime.settings, principal.agent)
    return pack_for(Searcher(runtime.store, principal, runtime.env), Occasion(prompt), limits)


def save_with_hint(runtime: Runtime, draft: Draft, thread: str = "") -> tuple[Saved, list[Memory]]:
    """Save a memory, and return with it the older ones that it closely resembles."""
    searcher = Searcher(runtime.store, runtime.principal(thread), runtime.env)
    hint = DuplicateHint(searcher, draft.description, draft.body)
    saved = memories_to_write(runtime, thread).save(draft)
    return saved, hint.others_like(saved.memory) if saved.outcome == "created" else []


def search_elsewhere(runtime: Runtime, query: str) -> str:
    from fleet_memory.recall.elsewhere import matches_elsewhere

    return matches_elsewhere(Searcher(runtime.store, runtime.principal(), runtime.env), query)
