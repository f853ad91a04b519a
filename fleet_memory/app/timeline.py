"""One session in order: each prompt, and what the session was given, read and saved after it."""

from __future__ import annotations

import itertools
import os
from typing import NamedTuple

from fleet_memory.app.session_account import HEADINGS
from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import ActivityKind, ProposalKind, Reason, Session, State
from fleet_memory.recall.relevance import REASON_WORDING
from fleet_memory.runtime import Runtime
from fleet_memory.store.activity import ActivityEvent

_HEADINGS = HEADINGS | {
    "index": "Given at the start",
    "named": "Only named at the start",
    "pack": "Given with the prompt",
    "tool": "Given with a tool call",
    "guard": "A guard stopped a call",
    "turn": "Prompt",
    "compaction": "The context was compacted",
    "command": "Changed by your command",
}
_SAME_PROMPT = 10.0
"""Seconds within which a transcript's prompt and a hook's are taken to be the same one."""


class Subject(NamedTuple):
    """A memory that a step is about."""

    name: str
    memory: Memory | None
    """None if it is only proposed, or was erased."""
    why: str


class Step(NamedTuple):
    event: ActivityEvent
    heading: str
    subjects: list[Subject]
    prompt: ConversationEntry | None


def events_shown(events: list[ActivityEvent]) -> list[ActivityEvent]:
    """Return the events that a person would count as steps."""
    return [
        event
        for event in events
        if event.kind in _HEADINGS and (event.kind is not ActivityKind.THREAD or event.tokens)
    ]


def can_be_continued(runtime: Runtime, session: Session, events: list[ActivityEvent]) -> bool:
    """Return whether a session has work whose transcript is still there for a brief."""
    has_a_turn = any(event.kind is ActivityKind.TURN for event in events)
    is_forgotten = session.id in runtime.store.derivations.forgotten()
    return has_a_turn and not is_forgotten and os.path.exists(session.transcript)


def steps_of(
    runtime: Runtime, session: Session, events: list[ActivityEvent], everything: list[ActivityEvent]
) -> list[Step]:
    """Describe some of a session's events. A prompt's words come from the conversation log."""
    store = runtime.store
    is_forgotten = session.id in store.derivations.forgotten()
    prompts = [] if is_forgotten else store.archive().conversations.prompts(session.id)
    whole = {id_ for e in everything if e.kind is ActivityKind.WHOLE for id_ in e.memory_ids}
    proposals = store.proposals.all(ProposalKind.HELD)
    held = {c.memory_id: c.content.name for p in proposals for c in p.changes if c.content}

    def subject(event: ActivityEvent, id_: str, reason: Reason | None) -> Subject | None:
        why = REASON_WORDING[reason] if reason else ""
        if event.kind is ActivityKind.INDEX:
            why = "whole" if id_ in whole else "one line"
        elif event.kind is ActivityKind.HELD:
            why = "waits in Review" if id_ in held else ""
        if (record := store.records.get(id_)) and record.state is not State.PURGED:
            return Subject(record.memory.name, record.memory, why)
        if event.kind is ActivityKind.HELD and not record:
            return Subject(held.get(id_, "A change that was rejected"), None, why)
        if id_.startswith(("document:", "conversation:")):  # as `Passage.id` writes it
            kind, source, _ = id_.split(":", 2)
            return Subject(f"A passage of a {kind}", None, source)
        return Subject("An erased memory", None, "") if record else None

    steps = []
    for event in events:
        pairs = itertools.zip_longest(event.memory_ids, event.reasons)
        subjects = list(filter(None, (subject(event, *pair) for pair in pairs)))
        prompt = _prompt_at(prompts, event.at) if event.kind is ActivityKind.TURN else None
        steps.append(Step(event, _HEADINGS[event.kind], subjects, prompt))
    return steps


def _prompt_at(prompts: list[ConversationEntry], moment: float) -> ConversationEntry | None:
    nearest = min(prompts, key=lambda each: abs(each.at - moment), default=None)
    return nearest if nearest and abs(nearest.at - moment) <= _SAME_PROMPT else None
