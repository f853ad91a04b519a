"""What each tool does, answered in compact text."""

from __future__ import annotations

from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.memory import Link, Memory, Scope
from fleet_memory.recall.search import DEFAULT_LIMIT, search
from fleet_memory.recall.session_index import index_line, session_index
from fleet_memory.store.caller import Caller
from fleet_memory.store.operations import Draft, Memories, Saved
from fleet_memory.store.patching import Edit
from fleet_memory.store.store import Store

# Agents shrink a result of much over 40,000 characters to a preview.
PAGE_CHARACTERS = 30_000
_MOST_RESULTS = 50

Arguments = dict[str, Any]


class Tools:
    def __init__(self, store: Store, caller: Caller) -> None:
        self._store = store
        self._caller = caller
        self._memories = Memories(store, caller)

    def memory_index(self, _: Arguments) -> str:
        return session_index(self._store, self._caller, PAGE_CHARACTERS) or "Nothing is saved yet."

    def memory_search(self, given: Arguments) -> str:
        limit = min(given.get("limit", DEFAULT_LIMIT), _MOST_RESULTS)
        found = search(
            self._store, self._caller, given["query"], limit, given.get("type"), _scope(given)
        )
        return "\n".join(map(index_line, found.memories)) or "No memory matches."

    def memory_read(self, given: Arguments) -> str:
        memory = self._memories.read(given["name"], _scope(given))
        start = max(given.get("offset", 0), 0)
        end = start + PAGE_CHARACTERS
        more = f"\n[Cut; read on with offset {end}.]" if len(memory.body) > end else ""
        return f"{_heading(memory)}\n{memory.description}\n\n{memory.body[start:end]}{more}"

    def memory_save(self, given: Arguments) -> str:
        links = given.get("links")
        draft = Draft(
            given["name"],
            given["description"],
            given["body"],
            _scope(given),
            given.get("type"),
            given.get("revision"),
            links and [Link(link.get("relation", "related"), link["target"]) for link in links],
        )
        return _confirmation(self._memories.save(draft))

    def memory_patch(self, given: Arguments) -> str:
        edits = [Edit(**edit) for edit in given["edits"]]
        saved = self._memories.patch(given["name"], edits, _scope(given), given.get("revision"))
        return _confirmation(saved)

    def memory_forget(self, given: Arguments) -> str:
        memory = self._memories.forget(given["name"], _scope(given))
        return f"Forgot {memory.name} ({memory.scope})."


def _scope(given: Arguments) -> Scope | None:
    return Scope(given["scope"]) if "scope" in given else None


def _heading(memory: Memory) -> str:
    return (
        f"{memory.name} (scope {memory.scope}, type {memory.type}, revision {memory.revision}, "
        f"changed {clock.age(memory.updated)} by {memory.author.agent})"
    )


def _confirmation(saved: Saved) -> str:
    memory = saved.memory
    verb = "Saved" if saved.outcome == "created" else saved.outcome.capitalize()
    return f"{verb} {memory.name} ({memory.scope}, revision {memory.revision})."
