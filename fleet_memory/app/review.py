"""Review: the one inbox of all that waits for the user's word. Every door reads it from here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fleet_memory.app.memories import closed_projects
from fleet_memory.app.review_kinds import KINDS, Found, ReviewItem, require_approver
from fleet_memory.core.errors import Ambiguous, Attention, InvalidInput, NotFound
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.names import name_key
from fleet_memory.core.text import counted
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.view import View
from fleet_memory.runtime import Runtime
from fleet_memory.store.health import store_attention

if TYPE_CHECKING:
    from fleet_memory.learn.tidy import TidyResult

BY_NAME = ("held", "correction")


class Inbox:
    """What waits, by kind. Each kind is searched once, when it is first needed."""

    def __init__(self, runtime: Runtime, searched: Mapping[str, Found] | None = None) -> None:
        """`searched` has the results that a door has kept for the slow kinds."""
        self._runtime = runtime
        self._found = dict(searched or {})
        self._closed = set(closed_projects(runtime))

    def ids(self, kind: str) -> list[str]:
        entries = self._search(kind).entries
        return [id_ for id_ in entries if not self._closed or self.get(kind, id_)]

    def get(self, kind: str, id_: str) -> ReviewItem | None:
        """Return an item as it is now, or None if it was settled since the search."""
        entry = self._search(kind).entries.get(id_)
        item = None if entry is None else KINDS[kind].describe(self._runtime, entry)
        if item is None or self._closed.intersection(item.scope_refs):
            return None
        return item._replace(kind=kind, id=id_)

    def items(self, kinds: Sequence[str] = (), session: str = "") -> list[ReviewItem]:
        """Return the items of these kinds, or else of all. `session` keeps those that it caused."""
        found = (self.get(kind, id_) for kind in kinds or KINDS for id_ in self.ids(kind))
        return [item for item in found if item and item.session.startswith(session)]

    def counts(self) -> dict[str, int]:
        return {kind: len(self.ids(kind)) for kind in KINDS}

    def unchecked(self, kinds: Sequence[str]) -> list[Attention]:
        """Return what the search for these kinds could not look at."""
        return [each for kind in kinds for each in self._search(kind).unchecked]

    def with_id(self, id_: str) -> ReviewItem | None:
        quick_first = sorted(KINDS, key=lambda kind: KINDS[kind].seconds)
        return next(filter(None, (self.get(kind, id_) for kind in quick_first)), None)

    def pick(self, given: str, kind: str = "") -> ReviewItem:
        """Return the one item with this id, or about a memory with this name.

        Unless its kind is given, only a held change or a correction is found by name. Otherwise a
        name whose change has become void could reject something else, such as a captured memory.
        """
        for each in [kind] if kind else BY_NAME:
            items, key = self.items([each]), name_key(given)
            found = [item for item in items if given == item.id or key in map(name_key, item.names)]
            if found[1:]:
                ids = ", ".join(item.id for item in found)
                raise Ambiguous(f"Several are about {given!r}. Give an id: {ids}.")
            if found:
                return found[0]
        if not kind and (item := self.with_id(given)):
            return item
        message = f"Nothing named {given!r} is waiting. It may have become void, or need its id."
        raise NotFound(message)

    def decide(self, seen: ReviewItem, choice: str, overwrite: bool = False) -> list[Memory]:
        """Carry out one of an item's choices, and return the memories that it changed."""
        if choice not in seen.choices:
            raise InvalidInput(f"{seen.title}: {seen.hint or 'that is not one of its choices.'}")
        if choice in ("approve", "trust"):
            require_approver(self._runtime)
        return seen.choices[choice].act(self._runtime, overwrite) or []

    def changes_a_guard(self, item: ReviewItem, choice: str) -> bool:
        """Return whether a choice would end or reword a guard, which no decision in bulk does."""
        if item.proposal:
            return choice != "reject" and any(step.for_guards for step in item.proposal.steps)
        chosen = item.choices.get(choice)
        return bool(chosen and self._runtime.store.guards.has(chosen.trashes))

    def is_from_here(self, item: ReviewItem) -> bool:
        """Return whether an item belongs to the current project.

        One about user scope belongs to the project of the session that caused it.
        """
        store, here = self._runtime.store, self._runtime.principal()
        if shared := {ref for ref in item.scope_refs if ref.scope in (Scope.PROJECT, Scope.TEAM)}:
            return shared <= set(View(store, here).scope_refs())
        sessions = store.sessions.find(item.session) if item.session else []
        folders = {find_checkout(Path(each.folder)).root for each in sessions if each.folder}
        return not folders or bool(here.checkout and here.checkout.root in folders)

    def owed_to_agents(self) -> list[Attention]:
        """Return what agents that are off still lack, as they may after an approval."""
        from fleet_memory.switch.diagnostics import owed_while_off

        return list(owed_while_off(self._runtime))

    def tidy_up(self) -> TidyResult:
        """Ask the text model for suggestions now."""
        from fleet_memory.learn.tidy import tidy_now

        self._found.pop("tidy", None)
        return tidy_now(self._runtime)

    def _search(self, kind: str) -> Found:
        if kind not in KINDS:
            named = (
                n if n in each.noun[1] else f"{n} ({each.noun[1]})" for n, each in KINDS.items()
            )
            raise InvalidInput(f"Review has no kind {kind!r}. Use {', '.join(named)}.")
        if kind not in self._found:
            self._found[kind] = KINDS[kind].search(self._runtime)
        return self._found[kind]


def counts_for_status(runtime: Runtime) -> dict[str, int | None]:
    """Return the inbox's counts, with None for a kind that is too slow to search in this store."""
    inbox, slow = Inbox(runtime), [name for name, k in KINDS.items() if k.is_too_slow(runtime)]
    return {name: None if name in slow else len(inbox.ids(name)) for name in KINDS}


def review_lines(counts: Mapping[str, int | None]) -> Iterator[str]:
    if kinds := {kind: n for kind, n in counts.items() if n}:
        waiting = ", ".join(counted(n, *KINDS[kind].noun) for kind, n in kinds.items())
        which = " or ".join(filter(None, (", ".join([*kinds][:-1]), [*kinds][-1])))
        yield f"In Review: {waiting}. See `fleet-memory review`, or add --kind {which}."
    if left_out := " and ".join(KINDS[kind].noun[1] for kind, n in counts.items() if n is None):
        yield f"In a store this large, only `fleet-memory review` looks for {left_out}."


def store_problems(runtime: Runtime) -> Iterator[Attention]:
    """Yield what is wrong in the store, and a notice of each kind that has one and is waiting."""
    yield from store_attention(runtime.store, closed_projects(runtime))
    inbox = Inbox(runtime)
    for kind in KINDS.values():
        if kind.notice and (count := len(inbox.ids(kind.name))):
            yield kind.notice(count)
