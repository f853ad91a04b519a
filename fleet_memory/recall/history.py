"""Listing, searching and reading the conversations that a caller may see."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.errors import Ambiguous, InvalidInput, NotAllowed, NotFound
from fleet_memory.core.memory import Scope
from fleet_memory.core.names import name_key
from fleet_memory.core.text import shorten, storable
from fleet_memory.recall.passages import ArchiveFilter, Passage
from fleet_memory.store.conversations import (
    AUTOMATION,
    Conversation,
    ConversationEntry,
    Conversations,
)
from fleet_memory.store.database import marks, until
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import saved_settings
from fleet_memory.store.taints import Taint, taints_of
from fleet_memory.store.traces import HIDDEN, TurnMatcher, limited_traces

PAGE = 20
CONFINED = (
    "Other projects' conversations are closed unless the user sets `history_across_projects`."
)
_MATCHES_EACH = 3
_CONSIDERED = 300
_PAGE_ENTRIES = 60


class Page(NamedTuple):
    conversation: Conversation
    entries: list[ConversationEntry]
    """In the order that they were said."""
    earlier: int | None
    """What to read before for the page that precedes it, if one does."""


def project_ids(store: Store, principal: Principal, repository: str) -> list[str]:
    """An agent sees no excluded project, and repositories that share memory share all this too."""
    projects = [p for p in store.projects.all() if not (p.excluded and principal.agent)]
    if repository == "*":
        return [project.id for project in projects] + [""]
    if not repository:
        here = store.projects.find(principal.checkout) if principal.checkout else []
    elif not (here := [p.id for p in projects if name_key(repository) in (name_key(p.name), p.id)]):
        raise NotFound(f"No project is named {shorten(repository, 80)!r}.")
    found = [project.id for project in projects if project.id in here or project.bound_to in here]
    return found if repository or principal.checkout else [""]


class History:
    def __init__(
        self,
        store: Store,
        principal: Principal,
        where: ArchiveFilter,
        is_the_users_choice: bool = False,
    ) -> None:
        if refusal := principal.limit.refusal("history", Scope.PROJECT):
            raise NotAllowed(refusal)
        self._store, self._principal, self._where = store, principal, where
        self._conversations = Conversations(store.archive())
        is_allowed = saved_settings(store.db).get("history_across_projects")
        self._is_confined = bool(principal.agent) and not (is_allowed or is_the_users_choice)
        self._hidden = TurnMatcher(
            limited_traces(store, principal.agent) if principal.agent else ()
        )

    def latest(self, page: int) -> tuple[list[Conversation], bool]:
        """And whether more follow."""
        condition, values = self._visible(self._where)
        found = self._conversations.where(
            f"{condition} AND updated BETWEEN ? AND ? ORDER BY updated DESC LIMIT ? OFFSET ?",
            [*values, *self._span(), PAGE + 1, (max(page, 1) - 1) * PAGE],
        )
        return list(map(self._titled, self._kept(found[:PAGE]))), len(found) > PAGE

    def search(
        self, query: str, matches: int, conversations: int, deadline: float | None = None
    ) -> list[Passage]:
        """The caller's own agent first, and at most a few from each conversation."""
        if not query.strip():
            raise InvalidInput("The query is empty. Give some words.")
        terms, (condition, values) = words.terms(storable(query)), self._visible(self._where)
        sql = (
            "SELECT conversation, position, role, at, entries.text FROM entries_words "
            "CROSS JOIN entries ON number = entries_words.rowid "
            "CROSS JOIN conversations ON id = conversation "
            f"WHERE entries_words MATCH ? AND {condition} AND at BETWEEN ? AND ? "
            "ORDER BY bm25(entries_words) LIMIT ?"
        )
        db, given = self._conversations.db, [words.match_any(terms), *values, *self._span()]
        with until(db.connection, deadline):
            rows = db.execute(sql, [*given, _CONSIDERED]).fetchall() if terms else []
        ids = list(dict.fromkeys(row[0] for row in rows))
        known = {
            c.id: c for c in self._kept(self._conversations.where(f"id IN ({marks(ids)})", ids))
        }
        found = [
            Passage("conversation", known[id_].agent, id_, position, role, at, text)
            for id_, position, role, at, text in rows
            if id_ in known
        ]
        found = self._without_hidden(self._own_first(found, terms), matches, conversations)
        return [each._replace(taints=self.taints(known[each.key])) for each in found]

    def find(self, given: str) -> Conversation:
        """By its id or the start of it, in any project that the caller may see."""
        condition, values = self._visible(
            ArchiveFilter(repository="*", automation=True, thread=given)
        )
        found = (
            self._kept(self._conversations.where(f"{condition} LIMIT 5", values)) if given else []
        )
        if exact := [each for each in found if each.id == given]:
            return exact[0]
        if not found:
            raise NotFound(
                f"No conversation has the id {shorten(given, 80)!r}. It may have expired."
            )
        if found[1:]:
            raise Ambiguous(f"Several ids start so: {', '.join(each.id for each in found)}.")
        return found[0]

    def read(self, conversation: Conversation, before: int | None, characters: int) -> Page:
        latest = self._conversations.before(
            conversation.id, before or sys.maxsize, _PAGE_ENTRIES + 1
        )
        entries: list[ConversationEntry] = []
        for entry in self.redacted(conversation.id, latest[:_PAGE_ENTRIES]):
            if entries and len(entry.text) > characters:
                break
            entries.append(entry._replace(text=shorten(entry.text, characters)))
            characters -= len(entry.text)
        earlier = entries[-1].position if len(entries) < len(latest) else None
        return Page(self._titled(conversation), entries[::-1], earlier)

    def around(self, conversation: Conversation, moment: float, characters: int) -> Page:
        """The page that ends with the turn of that moment."""
        return self.read(
            conversation, self._conversations.position_after(conversation.id, moment), characters
        )

    def taints(self, conversation: Conversation) -> list[Taint]:
        """Outside content does not get clean by passing through a conversation."""
        readings = Conversations(self._store.archive()).readings_of(conversation)
        return [*readings, *taints_of(self._store.db, [conversation.id])]

    def redacted(
        self, conversation_id: str, entries: list[ConversationEntry]
    ) -> list[ConversationEntry]:
        return self._hidden.redacted(self._conversations, conversation_id, entries)

    def _titled(self, conversation: Conversation) -> Conversation:
        """Its title is the start of its first prompt."""
        first = self._conversations.first_prompt(conversation.id) if self._hidden else None
        is_hidden = first and self.redacted(conversation.id, [first]) != [first]
        return conversation._replace(title=HIDDEN) if is_hidden else conversation

    def _without_hidden(self, found: list[Passage], *most: int) -> list[Passage]:
        """Only those that would be shown are looked at."""
        shown: set[str] = set()
        while unknown := [each for each in _capped(found, *most) if each.id not in shown]:
            for each in unknown:
                entry = ConversationEntry(each.position, "", 0, "")
                if self.redacted(each.key, [entry]) == [entry]:
                    shown.add(each.id)
                else:
                    found.remove(each)
        return _capped(found, *most)

    def _own_first(self, found: list[Passage], terms: Sequence[str]) -> list[Passage]:
        """Unless it has far fewer of the words: one common word must not bury the real match."""
        shares = {each.id: each.share_of(terms) for each in found}
        enough = max(shares.values(), default=0) / 2
        return sorted(
            found, key=lambda p: not (p.source == self._principal.agent and shares[p.id] > enough)
        )

    def _visible(self, where: ArchiveFilter) -> tuple[str, list[object]]:
        projects = project_ids(
            self._store, self._principal, where.repository or "*" * bool(where.thread)
        )
        if self._is_confined:
            own = project_ids(self._store, self._principal, "")
            if where.repository not in ("", "*") and set(projects).isdisjoint(own):
                raise NotAllowed(CONFINED)
            projects = [each for each in projects if each in own]
        tests: dict[str, Sequence[object]] = {f"project IN ({marks(projects)})": projects}
        if not (where.automation or where.thread):
            tests |= {f"NOT instr(kinds, '\"{kind}\"')": () for kind in AUTOMATION}
        for test, value in (
            ("agent = ?", where.source),
            ("instr(id, ?) = 1", where.thread),
            ("instr(folder || '/', ?) > 0", where.folder and f"/{where.folder.strip('/')}/"),
        ):
            tests |= {test: [storable(value)]} if value else {}
        return " AND ".join(tests), [value for values in tests.values() for value in values]

    def _span(self) -> tuple[float, float]:
        return self._where.since or 0, self._where.until or float("inf")

    def _kept(self, found: list[Conversation]) -> list[Conversation]:
        """A forgotten one is out of sight even if erasing it was interrupted."""
        gone = "SELECT 1 FROM forgotten_conversations WHERE id = ?"
        return [each for each in found if not self._store.db.one(gone, (each.id,))]


def _capped(found: list[Passage], matches: int, conversations: int) -> list[Passage]:
    taken: dict[str, int] = {}
    chosen = []
    for each in found:
        if taken.get(each.key, 0) < _MATCHES_EACH and (
            each.key in taken or len(taken) < conversations
        ):
            taken[each.key] = taken.get(each.key, 0) + 1
            chosen.append(each)
    return chosen[:matches]
