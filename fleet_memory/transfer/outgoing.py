"""Preparing memories for a source that is to write them as notes."""

import os
from collections.abc import Collection, Iterable

from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.notes.records import OutgoingNote
from fleet_memory.core.memory import Content, Link, Memory, ScopeRef, Subagent
from fleet_memory.policy.view import agent_principal
from fleet_memory.store.principal import OWNER, Principal
from fleet_memory.store.store import Store
from fleet_memory.transfer.plan import Item, ItemStatus

_SUPERSEDED = "they are superseded, and their successors stand for them."
_SUSPECT = "they are suspect. `fleet-memory lint` says why, and `lint --clear` takes the marks off."


class Outgoing:
    def __init__(
        self,
        store: Store,
        viewer: Principal,
        here: Collection[ScopeRef] | None,
        subagent: str = "",
    ) -> None:
        """`here` are the places that the current folder sees, if that matters.

        `subagent` is the one whose folder is written to, if it is not the agent's own.
        """
        self._store = store
        self._viewer = viewer
        self._here = here
        self._subagent = Subagent(viewer.agent, subagent) if subagent else None

    def belongs(self, memory: Memory) -> bool:
        """Return whether a memory belongs in this folder. A subagent's notes are kept apart."""
        if self._subagent:
            return self._subagent.audience in memory.agents
        return self._viewer.is_offered(memory)

    def listable(self, items: Iterable[Item]) -> list[Item]:
        """Drop unchanged pinned notes that are withheld, so the index gains none of their text."""

        def is_withheld(item: Item) -> bool:
            memory = item.memory if item.status is ItemStatus.UNCHANGED else None
            return bool(memory and memory.pinned and withheld(self._viewer, memory))

        return [item for item in items if not is_withheld(item)]

    def content_for(self, content: Content) -> Content:
        name = self._subagent.unqualified(content.name) if self._subagent else content.name
        return content._replace(name=name)

    def note_for(self, memory: Memory) -> OutgoingNote:
        linked = ((relation, self._store.records.get(id_)) for relation, id_ in memory.links)
        links = tuple(
            Link(relation, record.memory.name)
            for relation, record in linked
            if record and self._viewer.may_see(record.memory)
        )
        folders = self._store.projects.working_copies(memory.scope_ref.owner)
        folder = next(filter(os.path.isdir, folders), folders[0] if folders else None)
        named = memory._replace(name=self.content_for(memory.content).name)
        is_here = self._here is None or memory.scope_ref in self._here
        history = (each.content for each in self._store.records.history(memory.id))
        return OutgoingNote(named, links, folder, is_here, any(c.properties for c in history))


def reader_of(store: Store, source: Source) -> Principal:
    """Return who reads what is written to a source: its agent, or else the owner."""
    is_an_agent = isinstance(source, Agent)
    return agent_principal(store.settings(), source.name) if is_an_agent else OWNER


def withheld(viewer: Principal, memory: Memory) -> str:
    """Return why a memory must not be written to this agent's notes, or "" if it may be."""
    if viewer.is_owner:
        return ""
    if viewer.permissions.refusal("read", memory.scope):
        agent = viewer.agent
        return f"your settings do not let {agent} read them. `fleet-memory config get` shows which."
    return _SUPERSEDED if memory.successor else _SUSPECT if memory.suspect else ""
