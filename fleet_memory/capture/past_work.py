"""Finding a project's latest conversations, with the turns that are not logged yet."""

from __future__ import annotations

import bisect
import contextlib
import functools
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from fleet_memory.core.archive_records import ArchiveFilter, Conversation, ConversationEntry, Taint
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.memory import Scope
from fleet_memory.core.records import Session
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.view import View
from fleet_memory.store.conversations import ConversationQuery, Conversations
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.traces import ERASED, HIDDEN, TurnMatcher, purged_traces

if TYPE_CHECKING:
    from fleet_memory.adapters import transcripts as said
    from fleet_memory.capture.replay import Replay

_SESSIONS = 200
_LOGGED = 20
_LOGGED_ENTRIES = 2_000


class PastConversation(NamedTuple):
    id: str
    agent: str
    updated: float
    folder: str
    session: Session | None
    logged: Conversation | None

    @property
    def branch(self) -> str:
        return self.session.branch if self.session else find_checkout(Path(self.folder)).branch


class Work(NamedTuple):
    """A conversation as one principal may see it."""

    conversation: Conversation
    updated: float
    entries: list[ConversationEntry]
    steps: list[said.Event]
    """What its tools did, if its transcript was read whole."""
    continues: str
    mask: Callable[[str], str]
    """Masks what it marked private. The entries are masked already, and the steps are not."""


class PastWork:
    def __init__(self, store: Store, principal: Principal, is_in_a_hook: bool) -> None:
        self._store, self._principal, self._is_in_a_hook = store, principal, is_in_a_hook
        self._view = View(store, principal)
        self._view.require("history", Scope.PROJECT)

        self._checkout = functools.cache(lambda folder: find_checkout(Path(folder)))

    def candidates(self, prefix: str = "") -> list[PastConversation]:
        """Return the conversations here, or anywhere with this id prefix, the newest first."""
        store, settings = self._store, self._store.settings()
        projects = self._view.conversation_projects(
            ArchiveFilter(repository="*" * bool(prefix)), False
        )
        query = ConversationQuery(projects, id_prefix=prefix)
        found = {
            each.id: PastConversation(
                each.id,
                each.agent,
                each.updated,
                each.folder,
                store.sessions.get(each.id, each.agent),
                each,
            )
            for each in self._log.latest(query, _LOGGED)
            if "subagent" not in each.kinds
        }
        oldest = store.days.ago(settings.conversation_days) if settings.conversation_days else 0
        is_here = functools.cache(lambda folder: self._is_open(folder, projects, bool(prefix)))
        for each in (
            store.sessions.with_transcripts(_SESSIONS, prefix) if settings.log_conversations else ()
        ):
            if each.started >= oldest and os.path.isabs(each.folder) and is_here(each.folder):
                logged = self._log.get(each.id)
                updated = max(each.started, logged.updated if logged else 0, _modified(each))
                found[each.id] = PastConversation(
                    each.id, each.agent, updated, each.folder, each, logged
                )
        left_out = {self._principal.session, *store.derivations.forgotten()}
        return sorted(
            (each for each in found.values() if each.id not in left_out),
            key=lambda each: -each.updated,
        )

    def read(self, candidate: PastConversation, whole: bool = True) -> Work | None:
        """Return a conversation from its transcript, or else from the log; None if nobody spoke.

        Without `whole`, only the end that the log lacks is read from the transcript.
        """
        recorder, mask = None, lambda text: text
        with contextlib.suppress(OSError, FleetMemoryError):  # the log is all there is, then
            if replay := self._replay(candidate, whole):
                mask = replay.survey.private_words(candidate.id).masked
                recorder = replay.recorder(whole)
        # The log is read second, since the worker may just have moved these turns there.
        conversation, steps = self._log.get(candidate.id), []
        entries = self._log.before(candidate.id, sys.maxsize, _LOGGED_ENTRIES if whole else 40)[
            ::-1
        ]
        entries = self._hidden.redacted(self._log, candidate.id, entries)
        if (first := self._log.first_prompt(candidate.id)) and all(
            e.position > first.position for e in entries
        ):
            entries[:0] = self._hidden.redacted(self._log, candidate.id, [first])
        with contextlib.suppress(OSError, FleetMemoryError):
            if recorder:
                conversation, replayed = recorder.unsaved()
                hidden = self._hidden.positions(candidate.id, replayed)
                # The log knows of turns that were erased or hidden for reasons that have passed.
                known = {entry.position: entry for entry in entries}
                entries = sorted(
                    (
                        {
                            e.position: e._replace(text=HIDDEN) if e.position in hidden else e
                            for e in replayed
                        }
                        | known
                    ).values()
                )
                steps = list(self._shown(recorder.work or [], entries))
        if (
            not conversation
            or "subagent" in conversation.kinds
            or all(e.role != "user" for e in entries)
        ):
            return None
        continues = candidate.session.continues if candidate.session else ""
        return Work(conversation, candidate.updated, _in_the_clear(entries), steps, continues, mask)

    def taints(self, work: Work) -> list[Taint]:
        return [
            *self._log.readings_of(work.conversation),
            *self._store.sessions.taints([work.conversation.id]),
        ]

    def may_quote(self, text: str, at: float) -> bool:
        """Return whether a text from outside the messages tells of nothing purged or hidden."""
        entry = ConversationEntry(0, "assistant", at, text)
        return not (self._hidden.matches_entry(entry) or self._purged.matches_entry(entry))

    @property
    def _log(self) -> Conversations:
        return self._store.archive().conversations  # it is opened anew once the worker creates it

    @cached_property
    def _hidden(self) -> TurnMatcher:
        return self._view.hidden_turns(is_for_an_agent=True)

    @cached_property
    def _purged(self) -> TurnMatcher:
        return TurnMatcher(purged_traces(self._store).values())

    def _is_open(self, folder: str, projects: Sequence[str], anywhere: bool) -> bool:
        checkout, own = self._checkout(folder), self._principal.checkout
        if self._store.projects.is_excluded(checkout):
            return False
        is_own = (own and own.root == checkout.root) or (anywhere and self._principal.is_owner)
        return bool(is_own) or not set(projects).isdisjoint(self._store.projects.find(checkout))

    def _replay(self, candidate: PastConversation, whole: bool) -> Replay | None:
        session = candidate.session or Session(candidate.id, candidate.agent)
        if not whole and self._is_logged(session):
            return None
        from fleet_memory.adapters.transcript_records import HOOK_BYTES
        from fleet_memory.capture.replay import Replay  # it loads the adapter

        most = HOOK_BYTES if self._is_in_a_hook else math.inf
        return Replay(self._store, session._replace(folder=candidate.folder), most)

    def _is_logged(self, session: Session) -> bool:
        cursor = self._log.cursor(f"{session.agent}  {session.id}")
        return bool(
            cursor and session.transcript and cursor.offset == os.path.getsize(session.transcript)
        )

    def _shown(
        self, steps: Sequence[tuple[int, said.Event]], entries: Sequence[ConversationEntry]
    ) -> Iterator[said.Event]:
        prompts = [entry for entry in entries if entry.role == "user"]
        hidden = {
            entry.position for entry in entries if (entry.role, entry.text) == ("tool", HIDDEN)
        }
        for position, event in steps:
            at = bisect.bisect(prompts, position, key=lambda entry: entry.position)
            if position in hidden:  # its prompt was logged before the turn read what is excluded
                return
            if at and prompts[at - 1].text not in (HIDDEN, ERASED):
                yield event


def _in_the_clear(entries: Sequence[ConversationEntry]) -> list[ConversationEntry]:
    return [entry for entry in entries if entry.text not in (HIDDEN, ERASED)]


def _modified(session: Session) -> float:
    with contextlib.suppress(OSError, ValueError):
        return os.path.getmtime(session.transcript) if session.id in session.transcript else 0
    return 0


def is_cut_off(work: Work) -> bool:
    return bool(work.entries) and work.entries[-1].role != "assistant"
