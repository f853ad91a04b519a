"""A project's latest conversations, logged or not yet, as one principal may see them."""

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

from fleet_memory.capture.liveness import is_at_work, is_live
from fleet_memory.core.archive_records import ArchiveFilter, Conversation, ConversationEntry
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.memory import CAPTURED, PREFERENCE_TYPES, Scope
from fleet_memory.core.quotation import words_of
from fleet_memory.core.records import Session, State
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.policy.view import View
from fleet_memory.store import meta
from fleet_memory.store.change import Action
from fleet_memory.store.conversations import ConversationQuery, Conversations
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store
from fleet_memory.store.traces import (
    ERASED,
    HIDDEN,
    Trace,
    TurnMatcher,
    purged_traces,
    quote_trace,
    trace_of,
)

if TYPE_CHECKING:
    from fleet_memory.adapters import transcripts as said
    from fleet_memory.capture.replay import Replay

_SESSIONS = 200
_LOGGED = 20
_LOGGED_ENTRIES = 2_000
_MOST_MEMORIES = 50


class PastConversation(NamedTuple):
    id: str
    agent: str
    updated: float
    folder: str
    session: Session | None

    @property
    def branch(self) -> str:
        return self.session.branch if self.session else find_checkout(Path(self.folder)).branch


class Work(NamedTuple):
    """A conversation as one principal may see it."""

    conversation: Conversation
    updated: float
    entries: list[ConversationEntry]
    steps: list[tuple[int, said.Event]]
    """What its tools did, each with its position, if its transcript was read whole."""
    candidate: PastConversation
    mask: Callable[[str], str]
    """Masks what it marked private. The entries are masked already, and the steps are not."""
    is_whole: bool
    """Whether nothing of it is private, erased or hidden."""
    gaps: Sequence[int] = ()
    """The positions at which a prompt is withheld, or may not have been read."""

    @property
    def continues(self) -> str:
        return self.candidate.session.continues if self.candidate.session else ""


class PastWork:
    def __init__(self, store: Store, principal: Principal, is_in_a_hook: bool) -> None:
        self._store, self._principal, self._is_in_a_hook = store, principal, is_in_a_hook
        self._view = View(store, principal)
        self._view.require("history", Scope.PROJECT)
        self._checkout = functools.cache(lambda folder: find_checkout(Path(folder)))

    def candidates(self, prefix: str = "") -> list[PastConversation]:
        """Return the conversations here, or anywhere with this id prefix, the newest first."""
        store, settings = self._store, self._store.settings()
        wanted = ArchiveFilter(repository="*" if prefix else "")
        projects = self._view.conversation_projects(wanted, False)
        query = ConversationQuery(projects, id_prefix=prefix)
        found, log = {}, self._log
        for talk in log.latest(query, _LOGGED):
            if "subagent" not in talk.kinds:
                about = (talk.id, talk.agent, talk.updated, talk.folder)
                found[talk.id] = PastConversation(*about, store.sessions.get(talk.id, talk.agent))
        oldest = store.days.ago(settings.conversation_days) if settings.conversation_days else 0
        is_here = functools.cache(lambda folder: self._is_open(folder, projects, bool(prefix)))
        may_read = settings.log_conversations
        for each in store.sessions.with_transcripts(_SESSIONS, prefix) if may_read else ():
            if each.started >= oldest and os.path.isabs(each.folder) and is_here(each.folder):
                logged = log.get(each.id)
                updated = max(each.started, logged.updated if logged else 0, _transcript_time(each))
                found[each.id] = PastConversation(each.id, each.agent, updated, each.folder, each)
        left_out = {self._principal.session, *store.derivations.forgotten()}
        kept = (each for each in found.values() if each.id not in left_out)
        return sorted(kept, key=lambda each: -each.updated)

    def read(self, candidate: PastConversation, whole: bool = True) -> Work | None:
        """Return a conversation from its transcript, or else from the log; None if nobody spoke.

        Without `whole`, only the end that the log lacks is read from the transcript.
        """
        replay, recorder, mask, has_private_parts = None, None, lambda text: text, False
        with contextlib.suppress(OSError, FleetMemoryError):  # the log is all there is, then
            if replay := self._replay(candidate, whole):
                private = replay.survey.private_words(candidate.id)
                mask, has_private_parts = private.masked, bool(private.hashes)
                if recorder := replay.recorder(whole):
                    mask = recorder.masked
        # The log is read second, since the worker may just have moved these turns there.
        conversation, steps = self._log.get(candidate.id), []
        latest = self._log.before(candidate.id, sys.maxsize, _LOGGED_ENTRIES if whole else 40)
        entries = self._hidden.redact(self._log, candidate.id, latest[::-1])
        first, gaps = self._log.first_prompt(candidate.id), []
        if first and all(each.position > first.position for each in entries):
            entries[:0] = self._hidden.redact(self._log, candidate.id, [first])
            gaps += [each.position - 1 for each in entries[1:2]]
        with contextlib.suppress(OSError, FleetMemoryError):
            if replay and recorder:
                conversation, replayed = recorder.unsaved()
                entries = replay.live(entries)
                hidden = self._hidden.positions(candidate.id, replayed)
                shown = (e._replace(text=HIDDEN) if e.position in hidden else e for e in replayed)
                # The log wins: it knows of turns erased or hidden for reasons that have passed.
                entries = sorted({each.position: each for each in (*shown, *entries)}.values())
                steps = list(self._visible_steps(recorder.work or [], entries))
        has_a_prompt = any(each.role == "user" for each in entries)
        if not (conversation and has_a_prompt) or "subagent" in conversation.kinds:
            return None
        visible = [entry for entry in entries if entry.text not in (HIDDEN, ERASED)]
        is_whole = len(visible) == len(entries) and not has_private_parts
        gaps += (e.position for e in entries if e.role == "user" and e.text in (HIDDEN, ERASED))
        about = (conversation, candidate.updated, visible, steps, candidate)
        work = Work(*about, mask, is_whole, gaps)
        return without_retellings(work) if has_private_parts else work

    def successor(self, candidate: PastConversation) -> PastConversation | None:
        """Return the latest conversation that has carried this one on, if one has."""
        later = self._store.sessions.with_transcripts(_SESSIONS, "")
        ids = {each.id for each in later if each.continues == candidate.id}
        return next((each for each in self.candidates() if each.id in ids), None) if ids else None

    def usage_limit(self, candidate: PastConversation) -> said.Refused | None:
        """Return the agent's record of the usage limit at which a conversation ends, if it does."""
        if self._has_no_transcript(candidate):
            return None
        from fleet_memory.capture.replay import final_refusal  # it loads the adapter

        session = candidate.session or Session(candidate.id, candidate.agent)
        with contextlib.suppress(OSError, FleetMemoryError):
            return final_refusal(self._store, session._replace(folder=candidate.folder))
        return None

    def is_running(self, candidate: PastConversation) -> bool:
        """Where the process is unknown, only a turn under way shows that."""
        session = candidate.session
        return (
            is_live(self._store, session) if session and session.pid else self.is_at_work(candidate)
        )

    def is_at_work(self, candidate: PastConversation) -> bool:
        return bool(candidate.session and is_at_work(self._store, candidate.session))

    def may_quote(self, text: str, at: float) -> bool:
        """Return whether a text from outside the messages tells of nothing purged or hidden."""
        entry = ConversationEntry(0, "assistant", at, text)
        return not (self._hidden.matches_entry(entry) or self._purged.matches_entry(entry))

    @property
    def _log(self) -> Conversations:
        return self._store.archive().conversations  # it is opened anew once the worker creates it

    @cached_property
    def _hidden(self) -> TurnMatcher:
        return self._view.hidden_turns(is_for_an_agent=True, more=_taken_back(self._view))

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
        if self._has_no_transcript(candidate) or (not whole and self._is_logged(session)):
            return None
        from fleet_memory.adapters.transcripts import HOOK_BYTES
        from fleet_memory.capture.replay import Replay  # it loads the adapter

        most = HOOK_BYTES if self._is_in_a_hook else math.inf
        return Replay(self._store, session._replace(folder=candidate.folder), most)

    def _has_no_transcript(self, candidate: PastConversation) -> bool:
        """Spare the search for an adapter, which loads every plugin if there is none."""
        agent, store = candidate.agent, self._store
        return agent in store.get(meta.OWN_AGENTS) and agent not in store.get(meta.DIALECTS)

    def _is_logged(self, session: Session) -> bool:
        cursor, path = self._log.cursor(f"{session.agent}  {session.id}"), session.transcript
        return bool(cursor and path and cursor.offset == os.path.getsize(path))

    def _visible_steps(
        self, steps: Sequence[tuple[int, said.Event]], entries: Sequence[ConversationEntry]
    ) -> Iterator[tuple[int, said.Event]]:
        from fleet_memory.adapters.transcripts import Reported, Summarised

        first_gap = next((e.position for e in entries if e.text in (HIDDEN, ERASED)), math.inf)
        prompts = [entry for entry in entries if entry.role == "user"]
        hidden = {each.position for each in entries if (each.role, each.text) == ("tool", HIDDEN)}
        for position, event in steps:
            at = bisect.bisect(prompts, position, key=lambda entry: entry.position)
            if position in hidden:  # its prompt was logged before the turn read what is excluded
                return
            if isinstance(event, Summarised | Reported):  # it may retell any earlier turn
                yield from [(position, event)] * (position < first_gap)
            elif at and prompts[at - 1].text not in (HIDDEN, ERASED):
                yield position, event


def _taken_back(view: View) -> Iterator[Trace]:
    """Yield traces of the memories that were last forgotten, superseded or corrected.

    What was said after the change still counts.
    """
    store = view.store
    for record in store.records.taken_back(view.scope_refs(), _MOST_MEMORIES):
        memory, history = record.memory, store.records.history(record.memory.id)
        trace = trace_of(store, memory.id)
        phrases = set(trace.phrases)
        if is_captured := history[0].author.check == CAPTURED:
            phrases.update(quote_trace(words_of(history[0].content.description)).phrases)
        if record.state is State.TRASHED:
            # Other notes often retell the task, which a brief still needs.
            is_a_rule = is_captured or memory.type in PREFERENCE_TYPES
            if history[-1].action == Action.FORGET:
                facts = trace.facts if is_a_rule else ()
                yield Trace(list(phrases), (), until=history[-1].at, facts=facts)
            continue
        now = (store.records.successor_of(memory.id) or record).memory
        for text in (now.description, now.body):
            phrases -= set(quote_trace(text).phrases)
        yield Trace(list(phrases), (), until=now.updated)


def without_retellings(work: Work) -> Work:
    """Leave out its summaries and reports, which may say in other words what must not be told."""
    from fleet_memory.adapters.transcripts import Reported, Summarised

    steps = [each for each in work.steps if not isinstance(each[1], Summarised | Reported)]
    return work._replace(steps=steps)


def _transcript_time(session: Session) -> float:
    with contextlib.suppress(OSError, ValueError):
        return os.path.getmtime(session.transcript) if session.id in session.transcript else 0
    return 0


def is_cut_off(work: Work) -> bool:
    return bool(work.entries) and work.entries[-1].role != "assistant"
