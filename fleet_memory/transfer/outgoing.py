"""Preparing memories for a source that is to write them as notes."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters.agent import Agent, Source
from fleet_memory.adapters.notes.records import OutgoingNote
from fleet_memory.core.memory import Content, Link, Memory, ScopeRef, Subagent
from fleet_memory.core.validity import validity_of
from fleet_memory.policy.view import agent_principal
from fleet_memory.store.principal import OWNER, Principal
from fleet_memory.store.store import Store
from fleet_memory.transfer.comparison import as_written
from fleet_memory.transfer.index_update import IndexUpdate, index_problem
from fleet_memory.transfer.plan import Item, ItemStatus

_SUPERSEDED = "they are superseded, and their successors stand for them."
_SUSPECT = "they are suspect. `fleet-memory lint` says why, and `lint --clear` takes the marks off."
EXPIRED = "they have expired."
_UNREADABLE = "your settings do not let {agent} read them. `fleet-memory config get` shows which."


class Withheld(NamedTuple):
    reason: str
    has_step: bool
    """Whether the reason names something that the user can do about it."""


class Outgoing:
    def __init__(
        self, store: Store, source: Source, here: Collection[ScopeRef] | None, subagent: str
    ) -> None:
        """`here` are the places that the current folder sees, if that matters.

        `subagent` is the one whose folder is written to, if it is not the agent's own.
        """
        self._store, self.source, self._here = store, source, here
        is_an_agent = isinstance(source, Agent)
        self.viewer = agent_principal(store.settings(), source.name) if is_an_agent else OWNER
        """Who reads what is written."""
        self._subagent = Subagent(self.viewer.agent, subagent) if subagent else None

    def belongs(self, memory: Memory) -> bool:
        """Return whether a memory belongs in this folder. A subagent's notes are kept apart."""
        if self._subagent:
            return self._subagent.audience in memory.agents
        return self.viewer.is_offered(memory)

    def index_update(self, folder: Path, items: Iterable[Item]) -> IndexUpdate | None:
        """Return the changes to a folder's index, or None if it has none that may be changed."""
        index = self.source.index_file
        if not index or index_problem(folder, index):
            return None
        return IndexUpdate(folder, index, list(filter(self._is_listable, items)), self.content_for)

    def _is_listable(self, item: Item) -> bool:
        """An unchanged pinned note that is withheld is not, so the index gains none of its text."""
        memory = item.memory if item.status is ItemStatus.UNCHANGED else None
        return not (memory and memory.pinned and why_withheld(self.viewer, memory))

    def content_for(self, content: Content) -> Content:
        """Return it as the agent's index has it, which shows no front matter."""
        name = self._subagent.unqualified(content.name) if self._subagent else content.name
        description = validity_of(content.properties).before(content.description)
        return content._replace(name=name, description=description)

    def note_for(self, memory: Memory) -> OutgoingNote:
        linked = ((relation, self._store.records.get(id_)) for relation, id_ in memory.links)
        seen = ((relation, r) for relation, r in linked if r and self.viewer.may_see(r.memory))
        links = tuple(Link(relation, record.memory.name) for relation, record in seen)
        folders = self._store.projects.working_copies(memory.scope_ref.owner)
        folder = next(filter(os.path.isdir, folders), folders[0] if folders else None)
        named = as_written(memory)._replace(name=self.content_for(memory.content).name)
        is_here = self._here is None or memory.scope_ref in self._here
        history = (each.content for each in self._store.records.history(memory.id))
        return OutgoingNote(named, links, folder, is_here, any(c.properties for c in history))


def why_withheld(viewer: Principal, memory: Memory) -> Withheld | None:
    """Return why a memory must not be written to this agent's notes, or None if it may be."""
    if viewer.is_owner:
        return None
    if viewer.permissions.refusal("read", memory.scope):
        return Withheld(_UNREADABLE.format(agent=viewer.agent), has_step=True)
    if memory.successor:
        return Withheld(_SUPERSEDED, has_step=False)
    return Withheld(_SUSPECT, has_step=True) if memory.suspect else None
