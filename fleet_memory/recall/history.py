"""Listing, searching and reading the conversations that a caller may see."""

import itertools
import sys
from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.archive_records import ArchiveFilter, Conversation, ConversationEntry
from fleet_memory.core.errors import Ambiguous, InvalidInput, NotFound
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import shorten, storable
from fleet_memory.recall.conversation_ranking import rank_messages
from fleet_memory.recall.file_history import requests_behind
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.passages import Passage, share_of_terms
from fleet_memory.store.conversations import ConversationQuery
from fleet_memory.store.traces import ERASED, HIDDEN

PAGE = 20
_MATCHES_EACH = 3
_PAGE_ENTRIES = 60
_LEAD = 4


class Page(NamedTuple):
    conversation: Conversation
    entries: list[ConversationEntry]
    """The page's entries, oldest first."""
    earlier: int | None
    """The `before` value that reads the preceding page, or None if there is none."""


class History:
    def __init__(
        self, searcher: Searcher, where: ArchiveFilter, is_the_users_choice: bool = False
    ) -> None:
        self._searcher, self._store, self._where = searcher, searcher.store, where
        self._view, self._is_the_users_choice = searcher.view, is_the_users_choice
        self._view.require("history", Scope.PROJECT)
        self._conversations = self._store.archive().conversations
        self._hidden, self.taints_of = self._view.hidden_turns(), self._store.taints_of

    def latest(self, page: int) -> tuple[list[Conversation], bool]:
        """Return one page of the newest conversations, and whether more follow."""
        skipped = (max(page, 1) - 1) * PAGE
        found = self._conversations.latest(self._query(self._where), PAGE + 1, skipped)
        shown = [self._with_safe_title(each) for each in self._without_forgotten(found[:PAGE])]
        return shown, len(found) > PAGE

    def newest(self, most: int) -> list[Conversation]:
        found = self._conversations.latest(self._query(self._where), most)
        return [self._with_safe_title(each) for each in self._without_forgotten(found)]

    def search(self, query: str, matches: int, conversations: int, file: str = "") -> list[Passage]:
        """Return the best conversations' best turns, those with the caller's own agent first.

        With a `file`, they are the requests behind its changes.
        """
        if file:
            return self._changes_to(file, query, matches)
        if not query.strip():
            raise InvalidInput("The query is empty. Give some words.")
        rows = rank_messages(self._searcher, self._query(self._where), query)
        stored = filter(None, map(self._conversations.get, {each.conversation for each in rows}))
        known = {each.id: each for each in self._without_forgotten(list(stored))}
        found = [
            Passage("conversation", known[id_].agent, id_, *entry, cosine=cosine)
            for id_, entry, cosine in rows
            if id_ in known
        ]
        found = self._own_first(found, words.terms(storable(query)))
        turns = self._turns(found, min(matches, conversations))
        # Each conversation's best turn counts before any other's second.
        by_depth = sorted((at, n) for n, each in enumerate(turns) for at in range(len(each)))
        counts, chosen = Counter(n for _, n in by_depth[:matches]), list[Passage]()
        for n, count in counts.items():
            whole = known[turns[n][0].key]
            taints, titled = self.taints_of(whole), self._with_safe_title(whole)
            best = turns[n][:count]
            chosen += (each._replace(taints=taints, conversation=titled) for each in best)
        return chosen

    def find(self, given: str) -> Conversation:
        """Return the conversation with this id or id prefix, in any project the caller may see."""
        query = self._query(ArchiveFilter(repository="*", automation=True, thread=given))
        found = self._without_forgotten(self._conversations.latest(query, 5)) if given else []
        if exact := [each for each in found if each.id == given]:
            return exact[0]
        if not found:
            shown = shorten(given, 80)
            raise NotFound(f"No conversation has the id {shown!r}. It may have expired.")
        if found[1:]:
            raise Ambiguous(f"Several ids start so: {', '.join(each.id for each in found)}.")
        return found[0]

    def read(self, conversation: Conversation, before: int | None, characters: int) -> Page:
        end = before or sys.maxsize
        latest = self._conversations.before(conversation.id, end, _PAGE_ENTRIES + 1)
        entries = self._one_page(conversation, latest, characters)
        earlier = entries[-1].position if len(entries) < len(latest) else None
        return Page(self._with_safe_title(conversation), entries[::-1], earlier)

    def near(
        self, conversation: Conversation, position: int, characters: int, is_a_hit: bool = True
    ) -> Page:
        """Return the page from `position` on. A search's hit also gets what led to it."""
        following = self._conversations.onwards(conversation.id, position, _PAGE_ENTRIES + 1)
        entries = self._one_page(conversation, following, characters)
        leading = self._conversations.before(conversation.id, position, _LEAD * is_a_hit + 1)
        lead = self._redact(conversation.id, leading[: _LEAD * is_a_hit])[::-1]
        earlier = (lead[0].position if lead else position) if leading[len(lead) :] else None
        return Page(self._with_safe_title(conversation), [*lead, *entries], earlier)

    def after(self, page: Page) -> int | None:
        """Return the position of the entry that follows a page, or None if it is the last."""
        start = page.entries[-1].position + 1 if page.entries else 0
        following = self._conversations.onwards(page.conversation.id, start, 1)
        return following[0].position if following else None

    def around(self, conversation: Conversation, moment: float, characters: int) -> Page:
        """Return the page that ends with the turn that was under way at `moment`."""
        end = self._conversations.position_after(conversation.id, moment)
        return self.read(conversation, end, characters)

    def _changes_to(self, file: str, query: str, most: int) -> list[Passage]:
        """Return the requests that changed a file: the latest, or those most like `query`."""
        terms, found = words.terms(storable(query)), []
        requests = requests_behind(self._view, self._query(self._where), file, self._is_shown)
        for conversation, prompt in requests if terms else itertools.islice(requests, most):
            id_, position = conversation.id, prompt.position
            answer = self._conversations.exchange(id_, position)[1]
            passage = Passage("conversation", conversation.agent, id_, *prompt)._replace(
                answer=answer.text if answer and self._is_shown(id_, answer) else "",
                is_cut_off=self._conversations.is_cut_off(id_, position),
                conversation=self._with_safe_title(conversation),
                taints=self.taints_of(conversation),
            )
            found.append(passage)
        found.sort(key=lambda each: -share_of_terms(f"{each.text} {each.answer}", terms))
        return found[:most]

    def _is_shown(self, id_: str, entry: ConversationEntry) -> bool:
        return entry.text != ERASED and self._redact(id_, [entry]) == [entry]

    def _redact(self, id_: str, entries: list[ConversationEntry]) -> list[ConversationEntry]:
        return self._hidden.redact(self._conversations, id_, entries)

    def _one_page(
        self, conversation: Conversation, found: list[ConversationEntry], characters: int
    ) -> list[ConversationEntry]:
        """Return as many of the first entries as one page takes."""
        entries: list[ConversationEntry] = []
        for entry in self._redact(conversation.id, found[:_PAGE_ENTRIES]):
            if entries and len(entry.text) > characters:
                break
            entries.append(entry._replace(text=shorten(entry.text, characters)))
            characters -= len(entry.text)
        return entries

    def _with_safe_title(self, conversation: Conversation) -> Conversation:
        """Hide a conversation's title if its first prompt, which the title quotes, is hidden."""
        first = self._conversations.first_prompt(conversation.id) if self._hidden else None
        is_hidden = first and self._redact(conversation.id, [first]) != [first]
        return conversation._replace(title=HIDDEN) if is_hidden else conversation

    def _turns(self, found: list[Passage], conversations: int) -> list[list[Passage]]:
        """Return the first few turns of the first conversations, leaving out hidden ones."""
        chosen: dict[str, dict[int, Passage]] = {}
        for each in found:
            own = chosen.get(each.key, {})
            if len(own) == _MATCHES_EACH or (not own and len(chosen) == conversations):
                continue
            entry = ConversationEntry(each.position, "", 0, "")
            if self._redact(each.key, [entry]) == [entry]:
                question, answer = self._conversations.exchange(each.key, each.position)
                is_asking = each.title == "user"
                other = answer if is_asking else question
                text = self._redact(each.key, [other])[0].text if other else ""
                whole = each._replace(answer=text) if is_asking else each._replace(question=text)
                is_cut_off = self._conversations.is_cut_off(each.key, each.position)
                whole = whole._replace(is_cut_off=is_cut_off)
                own.setdefault(question.position if question else each.position, whole)
                chosen[each.key] = own
        return [list(each.values()) for each in chosen.values()]

    def _own_first(self, found: list[Passage], terms: Sequence[str]) -> list[Passage]:
        """Move passages from the caller's own agent first, unless they match far fewer terms.

        The exception keeps a match on one common word from burying the real match.
        """
        shares = {each.id: each.share_of(terms) for each in found}
        enough = max(shares.values(), default=0) / 2
        own = [at for at, each in enumerate(found) if each.source == self._view.principal.agent]
        last = max((at for at in own if shares[found[at].id] > enough), default=-1)
        first = {at for at in own if at <= last}
        return [found[at] for at in sorted(range(len(found)), key=lambda at: at not in first)]

    def _query(self, where: ArchiveFilter) -> ConversationQuery:
        projects = self._view.conversation_projects(where, self._is_the_users_choice)
        automation = where.automation or bool(where.thread)
        narrowing = (where.source, where.thread, where.folder, where.since or 0, where.until or inf)
        return ConversationQuery(projects, automation, *narrowing)

    def _without_forgotten(self, found: list[Conversation]) -> list[Conversation]:
        """Filter out forgotten conversations, which remain if their erasure was interrupted."""
        gone = self._store.derivations.forgotten()
        return [each for each in found if each.id not in gone]
