"""The operations on memories, each addressed by name or id, on behalf of one caller."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from fleet_memory.app.limiting import Limits
from fleet_memory.app.links import Neighbour, neighbours
from fleet_memory.app.saving import Draft, Saved, Saver, saving_principal
from fleet_memory.core.errors import Excluded, InvalidInput, NotFound
from fleet_memory.core.fields import OWN_FIELDS
from fleet_memory.core.limits import as_words, refuse_secret
from fleet_memory.core.memory import Content, Memory, Scope, ScopeRef, team_id
from fleet_memory.core.note_text import as_description
from fleet_memory.core.patch import Edit, apply_edits
from fleet_memory.core.properties import as_mapping, tag_key, values_of, with_lists, without_tag
from fleet_memory.core.records import KEPT, Record, Revision, State
from fleet_memory.core.secrets import find_secret
from fleet_memory.policy import lookup
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store import memory_files
from fleet_memory.store.change import Action, Change
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store

_RESTORABLE = (State.TRASHED, State.MISSING, State.WITHHELD)


class Memories:
    def __init__(self, store: Store, principal: Principal, ends_guards: bool = False) -> None:
        """With `ends_guards`, the user's superseding of a guard ends it, which the caller tells."""
        self._store, self._principal = store, principal
        self.view = View(store, principal)
        self._saver = Saver(store, principal, self.view, ends_guards)

    def read(self, name: str, scope: Scope | None = None) -> Memory:
        lookup.refresh(self._store, self._principal, name, scope)
        return lookup.to_read(self._store, self._principal, name, scope).memory

    def to_change(self, name: str, scope: Scope | None = None) -> Memory:
        """Return the memory as `read` does, but refuse a name that matches several."""
        return self.read(lookup.to_change(self._store, self._principal, name, scope).memory.id)

    def kept_or_trashed(self, name: str, scope: Scope | None = None) -> Memory:
        """Return the one memory with this name, looking in the trash only if there is none."""
        is_kept = self.is_taken(name, scope)
        return self._target(name, scope, KEPT if is_kept else (*KEPT, State.TRASHED)).memory

    def history(self, name: str, scope: Scope | None = None) -> list[Revision]:
        memory = self.is_taken(name, scope) or self.kept_or_trashed(name, scope)
        return self._store.records.history(memory.id)

    def save(self, draft: Draft) -> Saved:
        return self.save_all([draft])[0]

    def save_all(self, drafts: Sequence[Draft]) -> list[Saved]:
        """Save all the drafts or none of them. Their links may name one another."""
        return self._saver.save_all(drafts)

    def draft_of(self, sentence: str, scope: Scope | None = None, team: str = "") -> Draft:
        """Return a draft under a name that is free, or that of the memory which says it already."""
        from fleet_memory.core.words import names_for

        text = sentence.strip()
        refuse_secret(text, "The sentence")
        names = names_for(re.sub("n['’]t", "nt", text))
        stem = next(names)
        # It may look like a secret only once it is cut short.
        if find_secret(as_words(stem)) or find_secret(f"{stem}\n{text}"):
            stem = next(names := names_for(""))
        scope_refs = self.view.scope_refs(scope)
        if scope is Scope.TEAM and not team and (default := self.view.default_team()):
            team = default.name
        scope_refs = [each for each in scope_refs if not team or each.team == team_id(team)]
        alike = self._store.records.matching(f"{stem}*", scope_refs, -1, State.LIVE)
        for same in (record.memory for record in self._store.verified(alike)):
            if same.body.strip() == text and not same.successor:
                draft = Draft(same.name, same.description, same.body, same.scope)
                # To say an expired one again is to say that it holds.
                limits = Limits(until="" if same.validity.has_expired else None)
                return draft._replace(revision=same.revision, limits=limits)
        name = next(each for each in chain([stem], names) if not self.is_taken(each, None))
        return Draft(name, as_description(text), text, scope)

    def team_note(self, memory: Memory) -> str:
        """Return a sentence that names a memory's team, for a user who is in several."""
        name = memory.scope_ref.team and self.team_names().get(memory.scope_ref.team)
        return f" It is for the team {name}." if name else ""

    def team_names(self) -> dict[str, str]:
        """Return the teams' names by id, if the user is in several."""
        teams = self._store.teams.all()
        return {team.id: team.name for team in teams if teams[1:]}

    def replace(self, seen: Memory, content: Content) -> Saved:
        """Replace the revision that the caller has seen. A pin or link that came since stays."""

        def rebase(now: Memory) -> Content:
            untouched = (key for key in OWN_FIELDS if getattr(content, key) == getattr(seen, key))
            return content._replace(**{key: getattr(now, key) for key in untouched})

        return self._change(Action.SAVE, seen.id, None, rebase, seen.revision)

    def patch(
        self,
        name: str,
        edits: Sequence[Edit],
        scope: Scope | None = None,
        revision: int | None = None,
        limits: Limits | None = None,
    ) -> Saved:
        def edit(memory: Memory) -> Content:
            proposals, author = self._store.proposals, self._principal.author
            held = self._principal.hold and proposals.drafted(memory.id, memory.revision, author)
            latest = memory._replace(**held._asdict()) if held else memory
            return patched(latest, edits, limits or Limits(), self._principal, self._saver.id_of)

        # An edit quotes the text that it replaces, so it needs no revision to be safe.
        return self._change(Action.SAVE, name, scope, edit, revision)

    def limit(self, name: str, agents: Sequence[str], scope: Scope | None = None) -> Memory:
        """Make a memory visible only to these agents, or to all if the list is empty."""
        only = tuple(sorted(set(agents)))
        saved = self._change(Action.LIMIT, name, scope, lambda m: m.content._replace(agents=only))
        return saved.memory

    def set_triggers(self, name: str, triggers: Sequence[str]) -> Saved:
        return self._with_list(name, "triggers", lambda _: triggers)

    def add_tag(self, name: str, tag: str) -> Saved:
        if not tag_key(tag) or "," in tag:
            raise InvalidInput("Give one tag.").at("tag")

        def tags(memory: Memory) -> list[str] | None:
            is_a_list = isinstance(as_mapping(memory.properties).get("tags"), list)
            written = values_of(memory.properties, "tags") if is_a_list else memory.tags
            return None if tag_key(tag) in memory.tags else [*written, tag.strip().lstrip("#")]

        return self._with_list(name, "tags", tags)

    def remove_tag(self, name: str, tag: str) -> Saved:
        if not tag_key(tag):
            raise InvalidInput("Give one tag.").at("tag")

        def untagged(memory: Memory) -> Content:
            return memory.content._replace(properties=without_tag(memory.properties, tag))

        return self._change(Action.SAVE, name, None, untagged)

    def pin(self, name: str, pinned: bool = True, scope: Scope | None = None) -> Memory:
        action = Action.PIN if pinned else Action.UNPIN
        saved = self._change(action, name, scope, lambda m: m.content._replace(pinned=pinned))
        stored = self._store.records.get(saved.memory.id)
        return saved.memory._replace(successor=stored.memory.successor if stored else None)

    def revert(self, name: str, number: int | None = None, scope: Scope | None = None) -> Saved:
        lookup.refresh(self._store, self._principal, name, scope)
        return Saved(*_revert(self._store, self._principal, name, number, scope))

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
        return self._change(Action.FORGET, name, scope).memory

    def purge(self, name: str, scope: Scope | None = None) -> Memory:
        """Forget a memory, unless it is in the trash already, and erase its text for good."""
        memory = self.move_to_trash(name, scope)
        self._change(Action.PURGE, memory.id, None, states=[State.TRASHED])
        return memory

    def move_to_trash(self, name: str, scope: Scope | None = None) -> Memory:
        """Forget a memory, unless it is in the trash already, and return it."""
        if self.is_taken(name, scope):
            return self.forget(name, scope)
        return self._target(name, scope, [State.TRASHED]).memory

    def restore(self, name: str, scope: Scope | None = None) -> Memory:
        try:
            return self._change(Action.RESTORE, name, scope, states=_RESTORABLE).memory
        except NotFound:
            if self.is_taken(name, scope):
                step = "`fleet-memory revert` brings back earlier text."
                raise InvalidInput(f"{name!r} is not forgotten. {step}") from None
            raise

    def links(self, memory: Memory, most: int = -1) -> list[Neighbour]:
        return neighbours(self._store, self._principal, memory, most)

    def is_taken(self, name: str, scope: Scope | None) -> Memory | None:
        """Return the memory that has this name already, if one has."""
        found = lookup.candidates(self._store, self._principal, name, scope)
        return found[0].memory if found else None

    def listed(self) -> list[Memory]:
        """Return the memories that the principal sees here, as their files have them."""
        records = self._store.records.ranked(self.view.scope_refs(), self._principal.names)
        memories = (record.memory for record in self._store.verified(records))
        return list(filter(self._principal.may_see, memories))

    def _with_list(
        self, name: str, key: str, items: Callable[[Memory], Sequence[str] | None]
    ) -> Saved:
        def set_list(memory: Memory) -> Content:
            properties = with_lists(memory.properties, {key: items(memory)})
            return memory.content._replace(properties=properties)

        return self._change(Action.SAVE, name, None, set_list)

    def _target(self, name: str, scope: Scope | None, states: Sequence[State]) -> Record:
        return lookup.to_change(self._store, self._principal, name, scope, states)

    def _change(
        self,
        action: Action,
        name: str,
        scope: Scope | None,
        content_for: Callable[[Memory], Content] = lambda memory: memory.content,
        revision: int | None = None,
        states: Sequence[State] = KEPT,
    ) -> Saved:
        lookup.refresh(self._store, self._principal, name, scope)
        if self._saver.held_id(name, scope) and not self.is_taken(name, scope):
            message = f"{name!r} is held, not saved yet. Saving it again replaces what is held."
            raise NotFound(message)
        with self._store.writing() as writer:
            current = self._target(name, scope, states).memory
            seen = self._saver.revision_with_the_text_of(revision, current)
            seen = current.revision if seen is None else seen
            content = content_for(current)
            change = Change(action, self._principal, current.scope_ref, content, current.id, seen)
            saved = self._saver.apply(writer, current, change)
        return self._saver.record_references(saved) if action is Action.SAVE else saved


def patched(
    memory: Memory,
    edits: Sequence[Edit],
    limits: Limits,
    principal: Principal | None,
    id_of: Callable[[str], str],
) -> Content:
    """Return a memory's content with edits, new limits, or both."""
    is_edited = edits or not limits.are_given
    content = apply_edits(memory, edits, id_of) if is_edited else memory.content
    return limits.applied_to(content, memory.scope, principal)


def pin_outcome(memory: Memory) -> str:
    """Return what pinning or unpinning it has done, which is nothing if no agent is given it."""
    if memory.pinned and memory.successor:
        return f"{memory.name} has a pin, but no agent is given it: {memory.successor} replaced it."
    if memory.pinned and memory.validity.has_expired:
        return f"{memory.name} has a pin, but no agent is given it: it has expired."
    return f"{'Pinned' if memory.pinned else 'Unpinned'} {memory.name}."


def can_be_undone(record: Record, change: Revision) -> bool:
    is_final = change.action in (Action.MOVE, Action.ABSORB)
    is_latest = record.memory.revision == change.number
    return is_latest and not is_final and record.state in (State.LIVE, State.TRASHED)


def memories_here(runtime: Runtime, thread: str = "") -> Memories:
    """Return the memories as whoever is acting sees them from the current folder."""
    return _unless_excluded(Memories(runtime.store, runtime.principal(thread)))


def memories_to_write(runtime: Runtime, thread: str = "") -> Memories:
    """Return them as `memories_here` does, for a caller that brings new text."""
    principal = saving_principal(runtime, thread)
    return _unless_excluded(Memories(runtime.store, principal, ends_guards=True))


def _unless_excluded(memories: Memories) -> Memories:
    if memories.view.is_excluded:  # an empty answer would be a false one
        raise Excluded
    return memories


def closed_projects(runtime: Runtime) -> list[ScopeRef]:
    """Return the scopes of which whoever is acting is shown nothing."""
    if not runtime.store.projects.has_exclusions():
        return []
    return View(runtime.store, runtime.principal()).closed_projects()


def as_file(memory: Memory) -> bytes:
    return memory_files.render(memory)


def content_of_file(path: Path, name: str) -> Content:
    return memory_files.parse(memory_files.read(path), name).content


def _revert(
    store: Store, principal: Principal, name: str, number: int | None, scope: Scope | None
) -> tuple[Memory, str]:
    """Revert a memory to revision `number`, and return the memory and the outcome.

    Without a number, undo the last thing that happened to it. Memories merged into it since that
    revision are restored.
    """
    with store.writing() as writer:
        memory, marks = _resolve_merged(store, principal, name, scope), store.marks
        fresh = (mark for mark in marks.of(memory.id) if mark.revision == memory.revision)
        merged = store.records.merged_into(memory.id)
        merges = {revision for revision, _ in merged}
        if number is None and memory.revision not in merges and not all(m.dismissed for m in fresh):
            marks.dismiss(memory.id)
            return memory._replace(suspect=()), "cleared"
        number, content = _earlier(store, memory, number, merges)
        absorbed = (store.records.get(id_) for revision, id_ in merged if revision > number)
        for other in (record.memory for record in absorbed if record):
            restore = Change(Action.RESTORE, principal, other.scope_ref, other.content, other.id)
            writer.apply(restore)
        after = writer.apply(Change(Action.REVERT, principal, memory.scope_ref, content, memory.id))
    changed = after.revision != memory.revision or any(revision > number for revision in merges)
    return after, "updated" if changed else "unchanged"


def _resolve_merged(store: Store, principal: Principal, name: str, scope: Scope | None) -> Memory:
    """Return the named memory or, if it was merged into another, that other one."""
    if not lookup.candidates(store, principal, name, scope):
        for record in lookup.candidates(store, principal, name, scope, [State.TRASHED]):
            name = store.records.survivor_of(record.memory.id) or name
    return lookup.to_change(store, principal, name, scope).memory


def _earlier(
    store: Store, memory: Memory, number: int | None, merges: set[int]
) -> tuple[int, Content]:
    for revision in reversed(store.records.history(memory.id)):
        content = revision.content._replace(pinned=memory.pinned, agents=memory.agents)
        differs = content != memory.content or revision.number + 1 in merges
        if revision.number == number or (number is None and differs):
            return revision.number, content
    wanted = "earlier text" if number is None else f"revision {number}"
    raise NotFound(f"{memory.name!r} has no {wanted}. `fleet-memory log` lists them.")
