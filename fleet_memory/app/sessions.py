"""The agents' sessions, and what each was given, read and saved: in sum, or prompt by prompt."""

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.core.errors import NotFound
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import ActivityKind, ProposalKind, Reason, Session, State
from fleet_memory.core.text import counted, first_few, storable
from fleet_memory.recall.relevance import REASON_WORDING
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import ActivityEvent
from fleet_memory.store.store import Store

Account = dict[str, dict[str, Any]]
HEADINGS = {
    "index": "Given in the index",
    "pack": "Given in packs",
    "tool": "Given with tool calls",
    "thread": "Given from its thread",
    "changes": "Told of a change",
    "handoff": "Given a brief to carry on",
    "guard": "Guards that stopped a call",
    "search": "Found by searching",
    "read": "Read",
    "save": "Saved",
    "capture": "Kept in your words",
    "unchanged": "Saved again, unchanged",
    "forget": "Forgot",
    "feedback": "Gave feedback on",
    "held": "Held for approval",
}
_NAMES_SHOWN = 12


def events_of_session(store: Store, session: Session) -> list[ActivityEvent]:
    """Return the events of a session, its launch and its subagents, the oldest first."""
    subagents = store.usage.subagents_of(session.id)
    ids = dict.fromkeys(filter(None, (session.launch, session.id, *subagents)))
    return sorted((e for each in ids for e in store.activity(each).events()), key=lambda e: e.at)


def account_of(store: Store, session: Session) -> Account:
    events, account = events_of_session(store, session), {}
    for kind in HEADINGS:
        own = [event for event in events if event.kind == kind]
        told = (event for event in own if event.tokens or event.kind not in _CURSORS)
        ids = dict.fromkeys(id_.removeprefix("-") for event in told for id_ in event.memory_ids)
        names = [each.memory.name or "(purged)" for each in map(store.records.get, ids) if each]
        account[kind] = {"memories": names, "tokens": sum(event.tokens for event in own)}
    return account


def account_lines(account: Account) -> Iterator[str]:
    for kind, heading in HEADINGS.items():
        names, tokens = account[kind]["memories"], account[kind]["tokens"]
        if tokens or names:
            cost = f" ({counted(tokens, 'token')})" if tokens else ""
            yield f"{heading}{cost}: {first_few(names, _NAMES_SHOWN)}".removesuffix(": ")


_HEADINGS = HEADINGS | {
    "index": "Given at the start",
    "named": "Only named at the start",
    "rules": "Given other agents' instructions",
    "pack": "Given with the prompt",
    "tool": "Given with a tool call",
    "guard": "A guard stopped a call",
    "turn": "Prompt",
    "compaction": "The context was compacted",
    "command": "Changed by your command",
    "company": "Told of another session",
    "shared file": "Told that another session has changed a file",
}
_CURSORS = (
    ActivityKind.THREAD,
    ActivityKind.CHANGES,
    ActivityKind.RULES,
    ActivityKind.START_TEXT,
    ActivityKind.COMPANY,
)
_SAME_PROMPT = 10.0
"""Seconds within which a transcript's prompt and a hook's are taken to be the same one."""


def list_sessions(runtime: Runtime, most: int, prefix: str = "") -> list[Session]:
    runtime.store.sessions.end_dead_sessions()
    return runtime.store.sessions.listed(most, storable(prefix))


def end_session(runtime: Runtime, session_id: str) -> None:
    if not runtime.store.sessions.end(session_id):
        raise NotFound(f"No session has the id {session_id!r}.")


def session_account(runtime: Runtime, prefix: str) -> tuple[Session, Account]:
    """Return a session, by default the latest, with the memories and tokens of each activity."""
    session = _find(runtime, prefix)
    return session, account_of(runtime.store, session)


def _find(runtime: Runtime, prefix: str) -> Session:
    store, session = runtime.store, next(iter(list_sessions(runtime, 1, prefix)), None)
    # An outside caller is known by its tool calls alone.
    if session is None and prefix and (calls := store.activity(storable(prefix)).events()):
        session = Session(prefix, "unknown", started=calls[0].at)
    if session is None:
        raise NotFound("There is no such session. `fleet-memory sessions` lists them.")
    return session


class Subject(NamedTuple):
    """A memory that a step is about."""

    name: str
    memory: Memory | None
    """None if it is only proposed, or was erased."""
    why: str
    is_live: bool = False


class Step(NamedTuple):
    event: ActivityEvent
    heading: str
    subjects: list[Subject]
    prompt: ConversationEntry | None
    is_cut_off: bool
    answers: ConversationEntry | None = None
    """For a pack, the prompt that it came with."""

    @property
    def can_be_judged(self) -> bool:
        """Whether it gave memories unasked, for a prompt or a call that is still known."""
        return bool(self.answers or (self.event.kind is ActivityKind.TOOL and self.event.subject))


class Timeline:
    def __init__(self, runtime: Runtime, prefix: str) -> None:
        self._store, self.session = runtime.store, _find(runtime, prefix)
        self._everything = events_of_session(self._store, self.session)
        self._is_forgotten = self.session.id in self._store.derivations.forgotten()
        known = (event for event in self._everything if event.kind in _HEADINGS)
        self.events = [e for e in known if e.kind not in _CURSORS or e.tokens]
        """The events that a person would count as steps."""

    @property
    def can_be_continued(self) -> bool:
        """Whether the session has work whose transcript is still there for a brief."""
        has_a_turn = any(event.kind is ActivityKind.TURN for event in self.events)
        return has_a_turn and not self._is_forgotten and os.path.exists(self.session.transcript)

    def steps(self, events: Sequence[ActivityEvent]) -> list[Step]:
        """Describe some of the events. A prompt's words come from the conversation log."""
        store, session = self._store, self.session
        log = store.archive().conversations
        turns = [event.at for event in self.events if event.kind is ActivityKind.TURN]
        prompts = _paired(turns, [] if self._is_forgotten else log.prompts(session.id))
        given_whole = (event for event in self._everything if event.kind is ActivityKind.WHOLE)
        whole = {each for event in given_whole for each in event.memory_ids}
        proposals = store.proposals.all(ProposalKind.HELD)
        held = {c.memory_id: c.content.name for p in proposals for c in p.changes if c.content}

        def subject(event: ActivityEvent, id_: str, reason: Reason | None) -> Subject | None:
            why = REASON_WORDING[reason] if reason else ""
            if event.kind is ActivityKind.INDEX:
                why = "whole" if id_ in whole else "one line"
            elif event.kind is ActivityKind.HELD:
                why = "waits in Review" if id_ in held else ""
            if (record := store.records.get(id_)) and record.state is not State.PURGED:
                return Subject(record.memory.name, record.memory, why, record.state is State.LIVE)
            if event.kind is ActivityKind.HELD and not record:
                return Subject(held.get(id_, "A change that was rejected"), None, why)
            if id_.startswith(("document:", "conversation:")):  # as `Passage.id` writes it
                kind, source, _ = id_.split(":", 2)
                return Subject(f"A passage of a {kind}", None, source)
            return Subject("An erased memory", None, "") if record else None

        steps = []
        for event in events:
            pairs = itertools.zip_longest(
                (id_.removeprefix("-") for id_ in event.memory_ids), event.reasons
            )
            subjects = list(filter(None, (subject(event, *pair) for pair in pairs)))
            prompt = prompts.get(event.at) if event.kind is ActivityKind.TURN else None
            is_cut_off = bool(prompt and log.is_cut_off(session.id, prompt.position))
            turn = max((at for at in turns if at <= event.at), default=0)
            answers = prompts.get(turn) if event.kind is ActivityKind.PACK else None
            steps.append(Step(event, _HEADINGS[event.kind], subjects, prompt, is_cut_off, answers))
        return steps


def _paired(
    moments: list[float], logged: list[ConversationEntry]
) -> dict[float, ConversationEntry]:
    """Return the prompt of each hook's time. One that is not logged takes no neighbour's."""
    positions = {each.position for each in logged}
    prompts = [each for each in logged if each.position - 1 not in positions]  # not later pieces
    in_order = dict(zip(moments, prompts, strict=False))
    if all(abs(each.at - at) <= _SAME_PROMPT for at, each in in_order.items()):
        return in_order
    near = ((abs(each.at - at), at, each) for at in moments for each in prompts)
    paired: dict[float, ConversationEntry] = {}
    for _, at, prompt in sorted(each for each in near if each[0] <= _SAME_PROMPT):
        if at not in paired and prompt not in paired.values():
            paired[at] = prompt
    return paired
