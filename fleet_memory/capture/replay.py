"""Reading a session's transcript as the log would, without storing any of it."""

from __future__ import annotations

from pathlib import Path

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.manager import adapter_errors, load_agent
from fleet_memory.adapters.transcripts import Transcript, Transcripts
from fleet_memory.capture.recorder import Recorder
from fleet_memory.capture.transcript_tail import (
    TranscriptFile,
    conversation_of,
    cursor_key,
    events_from,
)
from fleet_memory.core.records import Session
from fleet_memory.store.conversations import Conversations
from fleet_memory.store.store import Store
from fleet_memory.store.switch_state import transcript_roots


def replayed(store: Store, session: Session, most_unread: int | None) -> Recorder | None:
    """Return a recorder that has taken the session's events; None if there is no transcript.

    With `most_unread`, start where the log ends, unless more than that remains.
    """
    agent = load_agent(session.agent)
    if not (agent and agent.transcripts):
        return None
    recorder, log = None, Conversations(store.archive())
    for transcript in _transcripts_of(store, agent, agent.transcripts, session):
        size, modified = agent.transcripts.size(transcript)
        cursor = log.cursor(cursor_key(agent.name, transcript))
        start = cursor.offset if cursor and most_unread else 0
        if most_unread and size - start > most_unread:
            return None
        if recorder is None:
            recorder = Recorder(store, conversation_of(agent, transcript), modified)
            recorder.work = None if most_unread else []
        for events, _, position in events_from(
            TranscriptFile(agent, transcript, size, modified, None), start, recorder
        ):
            recorder.take(events, position)
    return recorder


def _transcripts_of(
    store: Store, agent: Agent, reader: Transcripts, session: Session
) -> list[Transcript]:
    roots, folders = (
        map(Path, transcript_roots(store.db, agent.name).values()),
        [Path(session.folder)],
    )
    with adapter_errors(agent):
        listed = [
            each
            for root in roots
            for each in reader.all_in(root, folders)
            if each.session == session.id
        ]
    named = [Transcript(Path(session.transcript), session.id)] if session.transcript else []
    return sorted(listed, key=lambda each: each.order) or named
