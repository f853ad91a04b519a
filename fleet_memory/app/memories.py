"""The operations on memories, each addressed by name or id, on behalf of one caller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.app.links import Neighbour, neighbours
from fleet_memory.app.revert import revert
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import (
    SUPERSEDES,
    Content,
    Link,
    Memory,
    Scope,
    ScopeRef,
    StaleRevision,
)
from fleet_memory.core.names import name_key
from fleet_memory.core.patch import Edit, patched
from fleet_memory.core.properties import as_mapping, listed, tag_key, with_lists
from fleet_memory.core.records import KEPT, Record, Revision, State
from fleet_memory.policy import lookup
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store import memory_files
from fleet_memory.store.change import Action, Change
from fleet_memory.store.health import store_attention
from fleet_memory.store.marks import Marks
from fleet_memory.store.principal import Principal
from fleet_memory.store.proposals import Proposals
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer

_BESIDE_THE_TEXT = ("pinned", "links", "agents")


class Draft(NamedTuple):
    """A memory to save. Fields that are None keep their values in an existing memory."""

    name: str
    description: str
    body: str
    scope: Scope | None = None
    type: str | None = None
    revision: int | None = None
    links: Sequence[Link] | None = None
    """The memory's links, whose targets are names or ids."""
    agents: tuple[str, ...] = ()
    """The agents that a new memory is limited to; empty for all."""
    cues: Sequence[str] | None = None
    """Phrases for when the memory will matter."""
    triggers: Sequence[str] | None = None
    """Patterns of the paths and commands at which an agent is given it."""
    supersedes: str = ""
    """The name of a memory whose place it takes."""
    team_wide: bool = False
    """Whether a new team memory is for all the team's repositories, and not just this one."""


class Saved(NamedTuple):
    memory: Memory
    outcome: str
    """`created`, `updated`, `unchanged`, or `held` for the user's approval."""


class Memories:
    def __init__(self, store: Store, principal: Principal) -> None:
        self._store = store
        self._principal = principal
        self.view = View(store, principal)

    def read(self, name: str, scope: Scope | None = None) -> Memory:
        lookup.refresh(self._store, self._principal, name, scope)
        return lookup.to_read(self._store, self._principal, name, scope).memory

    def to_change(self, name: str, scope: Scope | None = None) -> Memory:
        """Return the memory as `read` does, but refuse a name that matches several."""
        return self.read(lookup.to_change(self._store, self._principal, name, scope).memory.id)

    def history(self, name: str, scope: Scope | None = None) -> list[Revision]:
        found = lookup.candidates(self._store, self._principal, name, scope)
        record = found[0] if found else self._target(name, scope, (*KEPT, State.TRASHED))
        return self._store.records.history(record.memory.id)

    def save(self, draft: Draft) -> Saved:
        return self.save_all([draft])[0]

    def save_all(self, drafts: Sequence[Draft]) -> list[Saved]:
        """Save all the drafts or none of them. Their links may name one another."""
        given, drafts = drafts, list(map(self._redirect_to_subagent, drafts))
        if len({name_key(draft.name) for draft in drafts}) < len(drafts):
            raise InvalidInput("Two of the memories have the same name.")
        for draft in drafts:
            lookup.refresh(self._store, self._principal, draft.name, draft.scope)
        with self._store.writing() as writer:
            currents = list(map(self._current, drafts))
            ids = {
                name_key(draft.name): current.id if current else self._id_for_new(draft)
                for draft, current in zip(drafts, currents, strict=True)
            }
            ids |= {
                name_key(one.name): ids[name_key(other.name)]
                for one, other in zip(given, drafts, strict=True)
            }
            saved = [
                _applied(writer, current, self._saving(draft, current, ids))
                for draft, current in zip(drafts, currents, strict=True)
            ]
        return list(map(self._record_references, saved))

    def replace(self, seen: Memory, content: Content) -> Saved:
        """Replace the revision that the caller has seen. A pin or link that came since stays."""

        def rebased(now: Memory) -> Content:
            untouched = (
                key for key in _BESIDE_THE_TEXT if getattr(content, key) == getattr(seen, key)
            )
            return content._replace(**{key: getattr(now, key) for key in untouched})

        return self._change(Action.SAVE, seen.id, None, rebased, seen.revision)

    def patch(
        self,
        name: str,
        edits: Sequence[Edit],
        scope: Scope | None = None,
        revision: int | None = None,
    ) -> Saved:
        def edited(memory: Memory) -> Content:
            proposals, author = Proposals(self._store.db), self._principal.author
            held = self._principal.hold and proposals.drafted(memory.id, memory.revision, author)
            return patched(
                memory._replace(**held._asdict()) if held else memory, edits, self._id_of
            )

        # An edit quotes the text that it replaces, so it needs no revision to be safe.
        return self._change(Action.SAVE, name, scope, edited, revision)

    def limit(self, name: str, agents: Sequence[str], scope: Scope | None = None) -> Memory:
        """Make a memory visible only to these agents, or to all if the list is empty."""
        only = tuple(sorted(set(agents)))
        return self._change(
            Action.LIMIT, name, scope, lambda m: m.content._replace(agents=only)
        ).memory

    def set_triggers(self, name: str, triggers: Sequence[str]) -> Saved:
        return self._with_list(name, "triggers", lambda _: triggers)

    def add_tag(self, name: str, tag: str) -> Saved:
        if not tag_key(tag) or "," in tag:
            raise InvalidInput("Give one tag.").at("tag")

        def tags(memory: Memory) -> list[str] | None:
            is_a_list = isinstance(as_mapping(memory.properties).get("tags"), list)
            written = listed(memory.properties, "tags") if is_a_list else memory.tags
            return None if tag_key(tag) in memory.tags else [*written, tag.strip().lstrip("#")]

        return self._with_list(name, "tags", tags)

    def pin(self, name: str, pinned: bool = True, scope: Scope | None = None) -> Memory:
        action = Action.PIN if pinned else Action.UNPIN
        return self._change(action, name, scope, lambda m: m.content._replace(pinned=pinned)).memory

    def revert(self, name: str, number: int | None = None, scope: Scope | None = None) -> Saved:
        lookup.refresh(self._store, self._principal, name, scope)
        return Saved(*revert(self._store, self._principal, name, number, scope))

    def undo(self, change: Revision) -> Memory:
        """Take back a memory's latest change, whatever its kind."""
        id_, records = change.memory_id, self._store.records
        lookup.refresh(self._store, self._principal, id_, None)
        record, before = records.get(id_), records.revision(id_, change.number - 1)
        if record is None or not can_be_undone(record, change):
            raise InvalidInput("That is no longer its latest change, or cannot be taken back.")
        if record.state is State.TRASHED:
            return self.restore(id_)
        if before is None or change.action == Action.RESTORE:
            return self.forget(id_)
        if change.action in (Action.PIN, Action.UNPIN, Action.LIMIT):
            return self._change(Action.REVERT, id_, None, lambda _: before.content).memory
        return self.revert(id_, before.number).memory

    def forget(self, name: str, scope: Scope | None = None) -> Memory:
        return self._change(Action.FORGET, name, scope, lambda memory: memory.content).memory

    def purge(self, name: str, scope: Scope | None = None) -> Memory:
        """Forget a memory, unless it is in the trash already, and erase its text for good."""
        kept = lookup.candidates(self._store, self._principal, name, scope)
        memory = (
            self.forget(name, scope) if kept else self._target(name, scope, [State.TRASHED]).memory
        )
        self._change(Action.PURGE, memory.id, None, lambda m: m.content, states=[State.TRASHED])
        return memory

    def restore(self, name: str, scope: Scope | None = None) -> Memory:
        try:
            return self._change(
                Action.RESTORE, name, scope, lambda m: m.content, states=_RESTORABLE
            ).memory
        except NotFound:
            if lookup.candidates(self._store, self._principal, name, scope):
                raise InvalidInput(
                    f"{name!r} is not forgotten. `fleet-memory revert` brings back earlier text."
                ) from None
            raise

    def links(self, memory: Memory, most: int = -1) -> list[Neighbour]:
        return neighbours(self._store, self._principal, memory, most)

    def is_taken(self, name: str, scope: Scope | None) -> Memory | None:
        """Return the memory that has this name already, if one has."""
        found = lookup.candidates(self._store, self._principal, name, scope)
        return found[0].memory if found else None

    def listed(self) -> list[Memory]:
        """Return the memories that the principal sees here, as their files have them."""
        records = self._store.records.ranked(self.view.places(), self._principal.names)
        return [
            r.memory for r in self._store.verified(records) if self._principal.may_see(r.memory)
        ]

    def _revision_with_the_text_of(self, seen: int | None, current: Memory | None) -> int | None:
        """Return the current revision if the text is still the one that was seen, else `seen`."""
        earlier = current and seen and self._store.records.revision(current.id, seen)
        if current and earlier:
            kept = {key: getattr(current, key) for key in _BESIDE_THE_TEXT}
            return current.revision if earlier.content._replace(**kept) == current.content else seen
        return seen

    def _with_list(
        self, name: str, key: str, items: Callable[[Memory], Sequence[str] | None]
    ) -> Saved:
        def changed(memory: Memory) -> Content:
            properties = with_lists(memory.properties, {key: items(memory)})
            return memory.content._replace(properties=properties)

        return self._change(Action.SAVE, name, None, changed)

    def _target(self, name: str, scope: Scope | None, states: Sequence[State]) -> Record:
        return lookup.to_change(self._store, self._principal, name, scope, states)

    def _change(
        self,
        action: Action,
        name: str,
        scope: Scope | None,
        content_for: Callable[[Memory], Content],
        revision: int | None = None,
        states: Sequence[State] = KEPT,
    ) -> Saved:
        lookup.refresh(self._store, self._principal, name, scope)
        if self._held_id(name, scope) and not lookup.candidates(
            self._store, self._principal, name, scope
        ):
            raise NotFound(
                f"{name!r} is held, not saved yet. Saving it again replaces what is held."
            )
        with self._store.writing() as writer:
            current = self._target(name, scope, states).memory
            seen = (
                current.revision
                if revision is None
                else self._revision_with_the_text_of(revision, current)
            )
            content = content_for(current)
            change = Change(action, self._principal, current.place, content, current.id, seen)
            saved = _applied(writer, current, change)
        return self._record_references(saved) if action is Action.SAVE else saved

    def _record_references(self, saved: Saved) -> Saved:
        """Record for lint which paths and symbols named in the memory exist now; return `saved`."""
        memory, checkout = saved.memory, self._principal.checkout
        may_name_some = any(mark in memory.description + memory.body for mark in "`/")
        if (
            may_name_some
            and checkout
            and checkout.git_dir
            and saved.outcome != "unchanged"
            and memory.place in self.view.places(Scope.PROJECT)
        ):
            from fleet_memory.platform.working_tree import sightings

            if found := sightings(memory, checkout):
                Marks(self._store.db).note_sightings(memory, found)
        return saved

    def _redirect_to_subagent(self, draft: Draft) -> Draft:
        """Return the draft, redirected to the calling subagent's own notes if it keeps any.

        A draft that revises a shared memory, or is for thread or team scope, is returned as it is.
        """
        subagent = self._principal.subagent
        if not (subagent and subagent.scope) or draft.scope in (Scope.THREAD, Scope.TEAM):
            return draft
        own = draft._replace(
            name=subagent.qualified(draft.name), scope=subagent.scope, agents=(subagent.audience,)
        )
        named = lookup.candidates(self._store, self._principal, draft.name, draft.scope)
        is_own = lookup.candidates(self._store, self._principal, own.name, own.scope)
        return draft if draft.revision and named and not is_own else own

    def _current(self, draft: Draft) -> Memory | None:
        found = lookup.candidates(self._store, self._principal, draft.name, draft.scope)
        if not found and draft.revision:
            raise NotFound(
                f"No memory here is named {draft.name!r}; it may have been forgotten. "
                "Save without a revision to create it."
            )
        return lookup.only(found).memory if found else None

    def _saving(self, draft: Draft, current: Memory | None, ids: Mapping[str, str]) -> Change:
        content = current.content if current else Content(draft.name, "", "", agents=draft.agents)
        content = content._replace(
            description=draft.description, body=draft.body, type=draft.type or content.type
        )
        lists = {"cues": draft.cues, "triggers": draft.triggers}
        content = content._replace(properties=with_lists(content.properties, lists))
        if draft.links is not None:
            links = (
                Link(relation, ids.get(name_key(target)) or self._id_of(target))
                for relation, target in draft.links
            )
            kept = (link for link in content.links if link.relation == SUPERSEDES)
            content = content._replace(links=tuple(dict.fromkeys([*links, *kept])))
        scope, team_wide = draft.scope or (Scope.TEAM if draft.team_wide else None), draft.team_wide
        if draft.supersedes:
            old = self._target(draft.supersedes, None, KEPT).memory
            content = content._replace(
                links=tuple(dict.fromkeys([*content.links, Link(SUPERSEDES, old.id)]))
            )
            scope = scope or old.scope
            team_wide |= scope is Scope.TEAM and old.place == ScopeRef.of_team(old.place.team)
        if current and current.scope is Scope.USER and not (draft.scope or draft.revision):
            cause = f"{current.name!r} is a user memory; give scope project for a separate one."
            if not content.says_the_same(current.content):
                raise StaleRevision(cause, current)
        if (
            draft.team_wide
            and current
            and (current.scope is not Scope.TEAM or current.place.repository)
        ):
            raise InvalidInput(
                f"{current.name!r} is not team-wide. `fleet-memory promote` with --team-wide "
                "widens it."
            )
        place = (
            current.place if current else self.view.place_for_new(scope or Scope.PROJECT, team_wide)
        )
        memory_id = ids[name_key(draft.name)]
        # A save that sets the links must have seen the present ones.
        seen = (
            draft.revision
            if draft.links
            else self._revision_with_the_text_of(draft.revision, current)
        )
        return Change(Action.SAVE, self._principal, place, content, memory_id, seen)

    def _id_for_new(self, draft: Draft) -> str:
        return self._held_id(draft.name, draft.scope or Scope.PROJECT) or new_id()

    def _held_id(self, name: str, scope: Scope | None = None) -> str | None:
        if not self._principal.hold:
            return None
        return Proposals(self._store.db).id_of_new(name, self._principal.author, scope)

    def _id_of(self, name: str) -> str:
        if held := self._held_id(name):
            return held
        return lookup.to_read(self._store, self._principal, name).memory.id


_RESTORABLE = (State.TRASHED, State.MISSING, State.WITHHELD)


def can_be_undone(record: Record, change: Revision) -> bool:
    is_final = change.action in (Action.MOVE, Action.ABSORB)
    is_latest = record.memory.revision == change.number
    return is_latest and not is_final and record.state in (State.LIVE, State.TRASHED)


def _applied(writer: Writer, before: Memory | None, change: Change) -> Saved:
    after = writer.apply(change)
    if after.id in writer.held:
        return Saved(after, "held")
    if before is None:
        return Saved(after, "created")
    return Saved(after, "unchanged" if after.revision == before.revision else "updated")


def memories_here(runtime: Runtime, thread: str = "") -> Memories:
    """Return the memories as whoever is acting sees them from the current folder."""
    return Memories(runtime.store, runtime.principal(thread))


def store_problems(runtime: Runtime) -> list[Attention]:
    return store_attention(runtime.store)


def as_file(memory: Memory) -> bytes:
    return memory_files.render(memory)


def content_of_file(path: Path, name: str) -> Content:
    return memory_files.parse(memory_files.read(path), name).content
