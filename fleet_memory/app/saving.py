"""Turning drafts into changes: which memory each one means, where it goes, and its links."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleet_memory.app.limiting import Limits
from fleet_memory.core.errors import FAILURES, Excluded, InvalidInput, NotFound
from fleet_memory.core.fields import OWN_FIELDS
from fleet_memory.core.ids import new_id
from fleet_memory.core.memory import SUPERSEDES, Content, Link, Memory, Scope, StaleRevision
from fleet_memory.core.names import name_key
from fleet_memory.core.properties import with_lists
from fleet_memory.core.records import Session
from fleet_memory.core.text import storable
from fleet_memory.policy import lookup
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.change import Action, Change
from fleet_memory.store.guards import Guard
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.writer import Writer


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
    limits: Limits = Limits()
    team: str = ""
    """The name of the team that it is for; empty for the default one."""


class Saved(NamedTuple):
    memory: Memory
    outcome: str
    """`created`, `updated`, `unchanged`, or `held` for the user's approval."""
    ended: Sequence[Guard] = ()
    """The guards that ended, since it supersedes their memories."""


class Saver:
    def __init__(self, store: Store, principal: Principal, view: View, ends_guards: bool) -> None:
        self._store, self._principal, self._view = store, principal, view
        self._ends_guards = ends_guards and not principal.is_an_agent

    def save_all(self, drafts: Sequence[Draft]) -> list[Saved]:
        drafts = [d._replace(scope=d.scope or Scope.TEAM) if d.team else d for d in drafts]
        given, drafts = drafts, list(map(self._redirect_to_subagent, drafts))
        if len({name_key(draft.name) for draft in drafts}) < len(drafts):
            raise InvalidInput("Two of the memories have the same name.")
        for draft in drafts:
            lookup.refresh(self._store, self._principal, draft.name, draft.scope)
        with self._store.writing() as writer:
            pairs = [(draft, self._current(draft)) for draft in drafts]
            ids = {name_key(d.name): now.id if now else self._id_for_new(d) for d, now in pairs}
            renamed = zip(given, drafts, strict=True)
            ids |= {name_key(one.name): ids[name_key(other.name)] for one, other in renamed}
            saved = [self.apply(writer, now, self._change_for(d, now, ids)) for d, now in pairs]
        return list(map(self.record_references, saved))

    def apply(self, writer: Writer, before: Memory | None, change: Change) -> Saved:
        after = writer.apply(change)
        if after.id in writer.held:
            return Saved(after, "held")
        if before and after.revision == before.revision:
            return Saved(after, "unchanged")
        ended = writer.guards.superseded_by(change.content, before) if self._ends_guards else ()
        for guard in ended:
            writer.guards.set(guard.memory.id, ())
        return Saved(after, "updated" if before else "created", ended)

    def revision_with_the_text_of(self, seen: int | None, current: Memory | None) -> int | None:
        """Return the current revision if the text is still the one that was seen, else `seen`."""
        earlier = current and seen and self._store.records.revision(current.id, seen)
        if current and earlier:
            kept = {key: getattr(current, key) for key in OWN_FIELDS}
            return current.revision if earlier.content._replace(**kept) == current.content else seen
        return seen

    def record_references(self, saved: Saved) -> Saved:
        """Record for lint which paths and symbols named in the memory exist now; return `saved`."""
        memory, checkout = saved.memory, self._principal.checkout
        may_name_some = any(mark in memory.description + memory.body for mark in "`/")
        if not (may_name_some and checkout and checkout.git_dir) or saved.outcome == "unchanged":
            return saved
        if memory.scope_ref in self._view.scope_refs(Scope.PROJECT):
            from fleet_memory.platform.working_tree import sightings

            if found := sightings(memory, checkout):
                self._store.marks.note_sightings(memory, found)
        return saved

    def _redirect_to_subagent(self, draft: Draft) -> Draft:
        """Return the draft, redirected to the calling subagent's own notes if it keeps any.

        A draft that revises a shared memory, or is for thread or team scope, is returned as it is.
        """
        subagent = self._principal.subagent
        if not (subagent and subagent.scope) or draft.scope in (Scope.THREAD, Scope.TEAM):
            return draft
        name = subagent.qualified(draft.name)
        own = draft._replace(name=name, scope=subagent.scope, agents=(subagent.audience,))
        named = lookup.candidates(self._store, self._principal, draft.name, draft.scope)
        is_own = lookup.candidates(self._store, self._principal, own.name, own.scope)
        return draft if draft.revision and named and not is_own else own

    def _current(self, draft: Draft) -> Memory | None:
        found = lookup.candidates(self._store, self._principal, draft.name, draft.scope)
        if team := self._team_meant(draft):
            found = [each for each in found if each.memory.scope_ref.team in ("", team)]
        if not found and draft.revision:
            raise missing_revision(draft.name)
        return lookup.only(found).memory if found else None

    def _team_meant(self, draft: Draft) -> str:
        """Return the id of the one team whose memory a draft may replace, or "" for any."""
        if draft.team:
            return self._view.scope_for_new(draft.scope or Scope.TEAM, team=draft.team).team
        is_new = (draft.scope is Scope.TEAM or draft.team_wide) and not draft.revision
        default = self._view.default_team() if is_new else None
        return default.id if default else ""

    def _change_for(self, draft: Draft, current: Memory | None, ids: Mapping[str, str]) -> Change:
        content = current.content if current else Content(draft.name, "", "", agents=draft.agents)
        lists = {"cues": draft.cues, "triggers": draft.triggers}
        content = content._replace(description=draft.description, body=draft.body)
        content = content._replace(type=draft.type or content.type)
        content = content._replace(properties=with_lists(content.properties, lists))
        if draft.links is not None:
            links = (
                Link.typed(relation, ids.get(name_key(target)) or self.id_of(target))
                for relation, target in draft.links
            )
            kept = (link for link in content.links if link.relation == SUPERSEDES)
            content = content._replace(links=tuple(dict.fromkeys([*links, *kept])))
        scope, team_wide = draft.scope or (Scope.TEAM if draft.team_wide else None), draft.team_wide
        team = draft.team
        if draft.supersedes:
            old = lookup.to_change(self._store, self._principal, draft.supersedes).memory
            superseding = [*content.links, Link(SUPERSEDES, old.id)]
            content = content._replace(links=tuple(dict.fromkeys(superseding)))
            scope = scope or old.scope
            team_wide |= scope is Scope.TEAM and _is_team_wide(old)
            if scope is Scope.TEAM and (its_team := self._store.teams.get(old.scope_ref.team)):
                team = team or its_team.name
        target = current.scope if current else scope or Scope.PROJECT
        content = draft.limits.applied_to(content, target, self._principal)
        if current and current.scope is Scope.USER and not (draft.scope or draft.revision):
            cause = f"{current.name!r} is a user memory; give scope project for a separate one."
            if not content.says_the_same(current.content):
                raise StaleRevision(cause, current)
        if draft.team_wide and current and not _is_team_wide(current):
            step = "`fleet-memory promote` with --team-wide widens it."
            raise InvalidInput(f"{current.name!r} is not team-wide. {step}")
        scope = scope or Scope.PROJECT
        scope_ref = (
            current.scope_ref if current else self._view.scope_for_new(scope, team_wide, team)
        )
        memory_id, seen = ids[name_key(draft.name)], draft.revision
        if current and seen is None and draft.limits.are_given:
            is_same = content._replace(properties=current.properties).says_the_same(current.content)
            seen = current.revision if is_same else None  # no unseen text is replaced
        if not draft.links:  # a save that sets the links must have seen the present ones
            seen = self.revision_with_the_text_of(seen, current)
        return Change(Action.SAVE, self._principal, scope_ref, content, memory_id, seen)

    def _id_for_new(self, draft: Draft) -> str:
        return self.held_id(draft.name, draft.scope or Scope.PROJECT) or new_id()

    def held_id(self, name: str, scope: Scope | None = None) -> str | None:
        if not self._principal.hold:
            return None
        return self._store.proposals.id_of_new(name, self._principal.author, scope)

    def id_of(self, name: str) -> str:
        return self.held_id(name) or lookup.to_read(self._store, self._principal, name).memory.id


def _is_team_wide(memory: Memory) -> bool:
    return memory.scope is Scope.TEAM and not memory.scope_ref.repository


def missing_revision(name: str) -> NotFound:
    """Return the error for a save that gives the revision of a memory which is not there."""
    cause = f"No memory here is named {name!r}; it may have been forgotten."
    return NotFound(f"{cause} Save without a revision to create it.")


def saving_principal(runtime: Runtime, thread: str) -> Principal:
    """Return who saves. In a session's shell, that session's exclusions and private text hold."""
    store, words = runtime.store, []
    for agent, dialect in store.dialects().items():
        variable = dialect.session_variable or dialect.shell_variable * bool(dialect.session_meta)
        if not (id_ := storable(runtime.env.get(variable, ""))):
            continue
        from fleet_memory.capture.replay import Replay
        from fleet_memory.policy.survey import SAVE_REFUSED

        session = store.sessions.get(id_, agent) or Session(id_, agent)
        is_closed = False
        with contextlib.suppress(*FAILURES):  # a damaged archive must not stop a save
            survey = Replay(store, session).survey
            is_closed = bool(survey.cutoff(id_))
            words.append(survey.private_words(id_))
        if is_closed:
            raise Excluded(SAVE_REFUSED)
    if not words:
        return runtime.principal(thread)
    return runtime.principal(thread)._replace(
        find_private=lambda text: {word for each in words for word in each.found_in(text)}
    )
