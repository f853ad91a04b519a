"""Keeping what a user asked to be remembered, or corrected, when the agent did not save it."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.manager import load_agent
from fleet_memory.adapters.transcripts import HEAD_BYTES, HOOK_BYTES, events_of, head_events
from fleet_memory.capture.intents import intent_in
from fleet_memory.capture.replay import Replay
from fleet_memory.capture.subjects import may_concern
from fleet_memory.core import clock, words
from fleet_memory.core.errors import Excluded, InvalidInput, NotAllowed, NotFound, SecretFound
from fleet_memory.core.ids import new_id
from fleet_memory.core.limits import check_content
from fleet_memory.core.memory import CAPTURED, Content, Memory, Scope, ScopeRef
from fleet_memory.core.quotation import (
    bare_words,
    branch_of,
    has_the_same_words,
    is_a_quotation,
    is_restated,
    prompts_in,
    quotation,
    with_sequel,
    words_of,
)
from fleet_memory.core.records import FORGOTTEN, ActivityKind, Filters, ProposalKind, Session
from fleet_memory.core.text import printable, shorten
from fleet_memory.core.typed import GAP, typed_part
from fleet_memory.platform import terminal
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.processes import is_running
from fleet_memory.policy.survey import CLOSED
from fleet_memory.policy.view import View, agent_principal
from fleet_memory.store.captures import UNTOLD, PendingCapture
from fleet_memory.store.change import Action, Change
from fleet_memory.store.conversations import AUTOMATION
from fleet_memory.store.marks import DISPUTED, Mark
from fleet_memory.store.principal import standing_hold
from fleet_memory.store.proposals import Proposed
from fleet_memory.store.record_rows import AFTER_CAPTURE
from fleet_memory.store.store import Store
from fleet_memory.store.surveys import Cutoff
from fleet_memory.store.writer import Writer

NOT_KEPT = "fleet-memory did not keep what you asked to remember."
_LONGEST_KEPT = 600
_CATCHING_UP = 0.3
_TOO_MUCH = "the request is long, or holds pasted text"
_LONGEST_TURN = 10 * clock.MINUTE
_SAME_PROMPT = 10.0
"""Seconds by which a transcript may date a prompt later than its hook did."""
_SUGGESTION_DAYS = 30
_JUDGING = (ActivityKind.SAVE, ActivityKind.FORGET, ActivityKind.HELD)


def settle(
    store: Store,
    env: Mapping[str, str],
    is_due: Callable[[PendingCapture], bool],
    tells: bool = True,
    most_bytes: float = HOOK_BYTES,
    command: str = "",
) -> str:
    """Settle the pending captures that are due, and return a line for the user, if any.

    One stays pending if more than `most_bytes` of its transcript must be read to judge it.
    `command` is ours inside the agent that shows the line.
    """
    lines = []
    for number, pending in store.captures.pending().items():
        if not is_due(pending):
            continue
        try:
            capture = _Capture(store, env, number, pending)
            if memory := capture.settle(most_bytes):
                store.activity(pending.session).record(ActivityKind.CAPTURE, [memory.id])
                lines.append(kept_line(memory, command))
                if not tells:
                    store.activity(UNTOLD).record(ActivityKind.CAPTURE, [memory.id])
            lines.append(capture.notice)
        except (InvalidInput, NotAllowed, SecretFound, NotFound, Excluded) as refusal:
            with store.transaction():
                is_taken = store.captures.take(number)
                if is_taken and pending.is_request:
                    lines.append(f"{NOT_KEPT} {refusal}")
                elif is_taken and (earlier := store.captures.get(pending.follows)):
                    lines.append(_mark_as_doubtful(store, earlier))
    return printable(" ".join(" ".join(lines).split()))


def _mark_as_doubtful(store: Store, capture: Memory) -> str:
    """Mark a capture after which came words that cannot be kept, and return the user's line."""
    detail = "the user's next prompt, which was not kept, may have corrected it"
    store.marks.add(Mark(capture.id, DISPUTED, "", detail, capture.revision))
    return (
        f'fleet-memory marked "{capture.name}" as suspect, since what you typed next may correct '
        "it and could not be kept. `fleet-memory review --kind lint` shows it."
    )


def kept_line(memory: Memory, command: str = "") -> str:
    first, *later = (shorten(" ".join(each.split()), 80) for each in prompts_in(memory.body))
    if later:
        undo = terminal.join(["fleet-memory", "revert", memory.name])
        said = f'"{first}" Next you typed, which may correct it: "{later[-1]}"'
        offers = [f"`{undo}` takes that out."]
    else:
        said, offers = f'"{first}"', [wider_offer(memory), rule_offer(memory, command)]
    line = f'fleet-memory kept your words as "{memory.name}": {said}'
    return printable(" ".join(filter(None, [line, *offers])))


def rule_offer(memory: Memory, command: str) -> str:
    """Return how the user makes it a rule. `command` is ours inside their agent, if it has one."""
    return f"`{command or 'fleet-memory'} {terminal.join(['pin', memory.name])}` makes it a rule."


def wider_offer(memory: Memory) -> str:
    """Return how to give a capture to every project, if it seems to ask for that."""
    intent, command = (
        intent_in(words_of(memory.body)),
        f"fleet-memory promote {memory.name} --to user",
    )
    is_offered = intent and intent.is_general and memory.scope is not Scope.USER
    return f"It holds in this project. `{command}` gives it to all." if is_offered else ""


def is_abandoned(store: Store, pending: PendingCapture) -> bool:
    """Return whether its turn will hardly end: the agent was killed, or has hit a limit."""
    session = store.sessions.get(pending.session, pending.agent)
    is_over = session and (session.ended or (session.pid and not is_running(session.pid)))
    return bool(is_over) or not clock.is_recent(pending.at, _LONGEST_TURN)


def expired_suggestions(store: Store) -> list[str]:
    suggested = store.proposals.all(ProposalKind.CORRECTION)
    oldest = store.days.ago(_SUGGESTION_DAYS) if suggested else 0
    # One that disputes a capture stays, or that would pass as true again.
    return [e.id for e in suggested if e.at < oldest and AFTER_CAPTURE not in "".join(e.evidence)]


def expire_suggestions(store: Store) -> None:
    with store.transaction():
        for proposal_id in expired_suggestions(store):
            store.proposals.drop(proposal_id)


class _Capture:
    def __init__(
        self, store: Store, env: Mapping[str, str], number: int, pending: PendingCapture
    ) -> None:
        self._store, self._env, self._number, self._pending = store, env, number, pending
        self._settings = store.settings()
        checkout = find_checkout(Path(pending.folder)) if pending.folder else None
        launch = store.sessions.get(pending.launch, pending.agent)
        who = (pending.agent, checkout, pending.session, launch)
        principal = agent_principal(self._settings, *who, [pending.access])
        self._principal = principal._replace(check=CAPTURED, is_attended=True)
        self._view = View(store, self._principal)
        self.notice = ""
        """What to tell the user, if it was neither saved nor dropped."""

    def settle(self, most_bytes: float) -> Memory | None:
        """Save it, suggest it or drop it. Return the memory if it was saved."""
        store, pending = self._store, self._pending
        is_wanted = pending.session not in store.derivations.forgotten() and self._was_typed()
        if is_wanted and pending.refusal:
            raise SecretFound(pending.refusal)
        if is_wanted and store.projects.has_exclusions():
            session = Session(pending.session, pending.agent, folder=pending.folder)
            session = session._replace(transcript=pending.transcript)
            if (replay := Replay(store, session, most_bytes)).may_miss_an_exclusion:
                return None
            if self._is_past(replay.survey.cutoff(pending.session)) and not self._was_saved():
                raise Excluded(CLOSED)
        is_wanted = is_wanted and not self._was_saved()
        known = self._same_memory() if is_wanted else None
        with store.writing() as writer:
            if not (store.captures.take(self._number) and is_wanted):
                return None
            earlier = store.captures.get(pending.follows)
            if earlier and self._is_plain() and may_concern(pending.text, words_of(earlier.body)):
                added = self._reword(writer, earlier, with_sequel(earlier.body, pending.text))
                if added:
                    return added
            unjudged = None if self._has_the_agent_acted() else earlier
            intent = intent_in(pending.text)
            if pending.follows and not (unjudged or (intent and intent.may_be_kept)):
                return None
            if known and not unjudged:
                if known.author.session != pending.session:
                    store.usage.confirm(known.id, pending.session)
                if pending.is_request and is_a_quotation(known.body):  # "until Friday" moves
                    self._reword(writer, known, quotation(pending.text, pending.at, pending.branch))
                return None
            self._view.require("save", Scope.PROJECT)
            scope_ref = self._view.scope_for_new(Scope.PROJECT)
            if not pending.is_request:
                self._suggest(writer, scope_ref, unjudged)
                return None
            hold = standing_hold(self._settings) or ("" if self._is_plain() else _TOO_MUCH)
            principal = self._principal._replace(hold=hold)
            memory = writer.apply(
                Change(Action.SAVE, principal, scope_ref, self._content(scope_ref))
            )
            if pending.held_as:
                store.captures.give_way(memory.id, pending.held_as)
        if hold:
            store.activity(pending.session).record(ActivityKind.HELD, [memory.id])
        return None if hold else memory

    def _is_plain(self) -> bool:
        text = self._pending.text
        return len(text) <= _LONGEST_KEPT and GAP not in typed_part(text)

    def _has_the_agent_acted(self) -> bool:
        events = self._store.activity(self._pending.session).events(self._pending.turn)
        return any(each.kind in _JUDGING for each in events)

    def _reword(self, writer: Writer, memory: Memory, text: str) -> Memory | None:
        is_untouched = memory.is_captured and not (memory.successor or memory.rule)
        if not is_untouched or standing_hold(self._settings):
            return None
        self._view.require("save", memory.scope)
        content = memory.content._replace(description=text, body=text)
        change = Change(Action.SAVE, self._principal, memory.scope_ref, content, memory.id)
        return writer.apply(change._replace(revision=memory.revision))

    def _was_typed(self) -> bool:
        """Return False if its transcript shows that no person typed it."""
        pending, agent = self._pending, load_agent(self._pending.agent)
        if not (agent and agent.transcripts and pending.transcript):
            return True
        transcript = said.Transcript(Path(pending.transcript), pending.session)
        wanted = max(pending.text.split("\n"), key=lambda line: intent_in(line) is not None)
        kinds: set[str] = set()
        is_elsewhere = is_typed = False
        with contextlib.suppress(OSError):  # then nothing speaks against it
            head = head_events(agent.transcripts, transcript)
            kinds = next((set(e.kinds) for e in head if isinstance(e, said.About)), kinds)
            start = max(pending.offset - HEAD_BYTES, 0)
            for record, end in agent.transcripts.records(transcript, start):
                if record and json.dumps(wanted)[1:-1] in json.dumps(record):
                    is_elsewhere = True
                    for event in events_of(agent.transcripts, record, transcript.path):
                        if isinstance(event, said.About):
                            kinds = set(event.kinds)
                        elif isinstance(event, said.Said) and event.role == "user":
                            is_typed |= wanted in event.text
                if end > start + HOOK_BYTES:
                    break
        session = self._store.sessions.get(pending.session, pending.agent)
        kinds |= {"fork"} if session and session.is_fork else set()
        is_by_a_person = kinds.isdisjoint((*AUTOMATION, *self._settings.read_only))
        return is_by_a_person and (is_typed or not is_elsewhere)

    def _is_past(self, cutoff: Cutoff | None) -> bool:
        """Return whether its turn, or an earlier one, read from an excluded project."""
        pending = self._pending
        is_the_last = self._store.activity(pending.session).turn() == pending.turn
        return cutoff is not None and (is_the_last or cutoff.began <= pending.at + _SAME_PROMPT)

    def _was_saved(self) -> bool:
        """Return whether a save of that turn quotes it, or the user has taken one of them back.

        A save that names it has settled it already.
        """
        store, pending = self._store, self._pending
        events = store.activity(pending.session).events(pending.turn)
        saves = (ActivityKind.SAVE, ActivityKind.UNCHANGED)
        ids = {id_ for e in events if e.kind in saves for id_ in e.memory_ids}
        held = {id_ for e in events if e.kind is ActivityKind.HELD for id_ in e.memory_ids} - ids
        if any(not store.proposals.held_for(id_, pending.session) for id_ in held):
            return True
        forgot = {id_ for e in events if e.kind is ActivityKind.FORGET for id_ in e.memory_ids}
        for record in filter(None, map(store.records.get, ids - forgot)):
            if record.state in FORGOTTEN or is_restated(
                pending.text, record.memory.content.wording
            ):
                return True
            if store.records.history(record.memory.id)[-1].action == Action.REVERT:
                return True
        return False

    def _same_memory(self) -> Memory | None:
        """Return a memory that has just these words, less those of the request."""
        store, text = self._store, self._pending.text
        store.index.catch_up(time.monotonic() + _CATCHING_UP)
        numbers = store.index.matches(words.terms(text), self._view.scope_refs(), Filters(), 10)
        for record in store.verified(store.records.all_numbered(list(numbers))):
            memory = record.memory
            is_current = self._principal.is_offered(memory) and not memory.successor
            is_current &= not any(memory.validity)
            if is_a_quotation(memory.body):  # it may say "on this branch"
                is_current &= branch_of(memory.body) == self._pending.branch
            if is_current and has_the_same_words(text, memory.body or memory.description):
                return memory
        return None

    def _suggest(self, writer: Writer, scope_ref: ScopeRef, after: Memory | None) -> None:
        """`after` is the capture just before it, which is disputed for as long as it waits."""
        pending, proposals = self._pending, writer.proposals
        evidence = f"said to {pending.agent} in conversation {pending.session}"
        consent = self._store.findings.consent()
        if after:
            evidence += f"{AFTER_CAPTURE}{after.id}"
            self.notice = (
                f'What you typed next may correct "{after.name}". It waits in `fleet-memory '
                "review`, and until you decide, agents get that memory as disputed."
            )
        elif consent and consent.covers(scope_ref.owner):  # the model judges it better
            return
        if earlier := proposals.corrections_stated_by(pending.text, scope_ref):
            proposals.note_repeat(earlier[0], evidence)
            return
        content, intent = self._content(scope_ref), intent_in(pending.text)
        if after and not (intent and intent.may_be_kept):  # alone, the words may say nothing
            said = f': "{pending.text}"' * self._is_plain()
            about = f"Typed right after {after.name}, which it may correct{said}"
            content = content._replace(description=about)
        content, author = check_content(content), self._principal.author
        if not self._store.tombstones.cover(content, [scope_ref]):
            reason = "You corrected an agent, and nothing was saved."
            proposal = proposals.open(ProposalKind.CORRECTION, author, reason, [evidence])
            proposals.add(proposal, Proposed(new_id(), scope_ref, 0, content), content.name)
        elif after:
            self.notice = _mark_as_doubtful(self._store, after)

    def _content(self, scope_ref: ScopeRef) -> Content:
        pending, text = self._pending, self._pending.text
        records, scope_refs = self._store.records, {scope_ref, *self._view.scope_refs()}
        names = words.names_for(bare_words(re.sub("n['’]t", "nt", typed_part(text) or text)))
        name = next(n for n in names if not any(records.named(n, ref) for ref in scope_refs))
        body = quotation(text, pending.at, pending.branch) if pending.is_request else text
        is_short = len(text) <= _LONGEST_KEPT
        return Content(name, body if is_short else "A long request to remember", body, "feedback")
