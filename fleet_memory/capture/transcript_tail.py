"""Reading the agents' transcripts as they grow, for as long as the switch is on."""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.manager import AdapterBroken, adapter_errors
from fleet_memory.adapters.transcript_records import events_of
from fleet_memory.adapters.transcripts import Transcript
from fleet_memory.capture.recorder import Recorder
from fleet_memory.core import clock
from fleet_memory.core.archive_records import Conversation
from fleet_memory.core.errors import describe
from fleet_memory.core.redaction import redact
from fleet_memory.core.text import storable
from fleet_memory.platform.locks import LockBusy, locked
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.store.conversations import Conversations, Cursor
from fleet_memory.store.switch_state import roots_switched_on, saved_settings, transcript_roots

_KEPT_FAILURES = 20
_BATCH_CHARACTERS = 500_000
_BATCH_BYTES = 16 * 1024 * 1024
_HEAD_RECORDS = 20
_LARGEST_FILE = 2**34
_CLOCK_SLACK = 1.0


class TranscriptFile(NamedTuple):
    agent: Agent
    transcript: Transcript
    size: int
    modified: float
    cursor: Cursor | None
    since: float = 0.0
    """The time when logging began; earlier turns are skipped. 0 if they are wanted too."""


def logging_is_outdated(runtime: Runtime) -> bool:
    logged = runtime.store.db.get(meta.LOGGED_SINCE)
    return set(logged) != _wanted(runtime) or any(at > clock.now() for at in logged.values())


def update_logging(runtime: Runtime) -> None:
    """Start or stop logging each profile. Starting skips what exists; stopping reads the rest."""
    db = runtime.store.db
    if not logging_is_outdated(runtime):
        return
    with locked(runtime.home.lock("conversations"), -1):
        wanted = _wanted(runtime)
        # A start in the future is a wrong clock's. What was there then has its cursors.
        logged = {
            key: at if at <= clock.now() else 1 for key, at in db.get(meta.LOGGED_SINCE).items()
        }
        for profile in logged.keys() - wanted:
            for found in _grown(runtime, profile, logged[profile]):
                read_unread(runtime, found)
        since = {profile: logged.get(profile) or clock.now() for profile in wanted}
        for profile in wanted - logged.keys():
            _skip_to_end(runtime, [f for f in found_in(runtime, profile) if _has_grown(f)])
        db.put(meta.LOGGED_SINCE, since)


def unread(runtime: Runtime) -> list[TranscriptFile]:
    logged = runtime.store.db.get(meta.LOGGED_SINCE)
    return [found for profile, since in logged.items() for found in _grown(runtime, profile, since)]


def catch_up(runtime: Runtime, timeout: float) -> int:
    """Read the new turns of all logged transcripts, and return how many transcripts had grown."""
    update_logging(runtime)
    with locked(runtime.home.lock("conversations"), timeout):
        grown = sorted(unread(runtime), key=lambda found: found.modified)
        for found in grown:
            read_unread(runtime, found)
    return len(grown)


def read_new_turns(runtime: Runtime, timeout: float = 5) -> None:
    """Catch up on transcripts before the owner reads conversations, unless the worker is at it."""
    if runtime.store.persistent:
        with contextlib.suppress(LockBusy):  # the worker is at it
            catch_up(runtime, timeout)


def found_in(runtime: Runtime, profile: str) -> Iterator[TranscriptFile]:
    """Yield the transcripts of a profile, given as `agent:root`, with their cursors."""
    name, _, root = profile.partition(":")
    agent = runtime.plugins.agents.get(name)
    if agent is None or agent.transcripts is None:
        return
    listed: list[Transcript] = []
    try:
        with adapter_errors(agent):
            folder = transcript_roots(runtime.store.db, name).get(root, root)
            listed += agent.transcripts.all_in(Path(folder), runtime.working_copies)
        _note_failure(runtime, root, None)
    except (AdapterBroken, OSError) as error:
        _note_failure(runtime, root, error)
    talk = Conversations(runtime.store.archive())
    for transcript in listed:
        with contextlib.suppress(OSError):  # it has just been moved or deleted
            size, modified = agent.transcripts.size(transcript)
            yield TranscriptFile(
                agent, transcript, size, modified, talk.cursor(cursor_key(agent.name, transcript))
            )


def read_unread(
    runtime: Runtime,
    found: TranscriptFile,
    kinds: Sequence[str] = (),
    tick: Callable[[], None] | None = None,
) -> int:
    """Read a transcript from its cursor, calling `tick` per batch. Return the new entry count."""
    agent, transcript, cursor = found.agent, found.transcript, found.cursor or Cursor()
    if found.size < cursor.offset and transcript.path.suffix != ".zst":
        cursor = cursor._replace(offset=0)  # rewritten
    about = conversation_of(agent, transcript, kinds)._replace(
        is_witnessed=agent.is_guarded and not cursor.has_gap
    )
    recorder, archive = (
        Recorder(runtime.store, about, found.modified, found.since),
        runtime.store.archive(True),
    )
    added, saved_at, start = 0, cursor.offset, cursor.offset
    try:
        for events, end, position in events_from(found, start, recorder):
            if recorder.take(events, position):
                cursor = cursor._replace(offset=end)
            if recorder.has_passed_over:
                cursor = cursor._replace(has_gap=True)
            is_full = recorder.characters > _BATCH_CHARACTERS or end - saved_at > _BATCH_BYTES
            if is_full:
                with archive.transaction(durable=False):
                    added, saved_at = added + recorder.save(), end
                    _keep(runtime, found, cursor._replace(size=-1))
                if tick:
                    tick()
        _note_failure(runtime, str(transcript.path), None)
    except OSError as error:  # it is tried again when it next grows
        _note_failure(runtime, str(transcript.path), error)
        cursor = cursor._replace(has_gap=True)
    with archive.transaction(durable=False):
        added += recorder.save()
        _keep(runtime, found, cursor._replace(size=found.size))
    return added


def conversation_of(
    agent: Agent, transcript: Transcript, kinds: Sequence[str] = ()
) -> Conversation:
    """Return what is known of a conversation before its transcript is read."""
    return Conversation(
        storable(transcript.session),
        agent.name,
        folder=storable(transcript.folder),
        kinds=(*kinds, *(["subagent"] if transcript.parent else [])),
        parent=storable(transcript.parent),
        is_witnessed=agent.is_guarded,
    )


def events_from(
    found: TranscriptFile, start: int, recorder: Recorder
) -> Iterator[tuple[list[said.Event], int, int]]:
    """Yield each record's events, the offset of its end, and its position in the conversation."""
    for events, _ in itertools.islice(_events(found, 0), _HEAD_RECORDS if start else 0):
        for event in (each for each in events if isinstance(each, said.About)):
            recorder.learn(event)
    for events, end in _events(found, start):
        yield events, end, found.transcript.order * _LARGEST_FILE + start
        start = end


def failures(runtime: Runtime) -> list[str]:
    """Return why some transcripts could not be read."""
    saved = runtime.store.db.get(meta.TRANSCRIPT_FAILURES)
    return [reason for path, reason in saved.items() if os.path.lexists(path)]


def _note_failure(runtime: Runtime, path: str, error: Exception | None) -> None:
    db, reason = runtime.store.db, error and redact(describe(error))
    if (saved := db.get(meta.TRANSCRIPT_FAILURES)).get(path) != reason:
        others = [pair for pair in saved.items() if pair[0] != path][-_KEPT_FAILURES:]
        db.put(meta.TRANSCRIPT_FAILURES, dict(others) | ({path: reason} if reason else {}))


def _events(found: TranscriptFile, offset: int) -> Iterator[tuple[list[said.Event], int]]:
    transcripts = found.agent.transcripts
    has_records, end = False, 0
    for record, end in transcripts.records(found.transcript, offset) if transcripts else ():
        has_records |= record is not None
        yield (
            events_of(transcripts, record, found.transcript.path) if record and transcripts else [],
            end,
        )
    if end and not (offset or has_records):
        raise OSError(errno.EIO, "No line of it is JSON in UTF-8", str(found.transcript.path))


def _wanted(runtime: Runtime) -> set[str]:
    db, agents = runtime.store.db, runtime.plugins.agents
    on = roots_switched_on(db) if saved_settings(db).log_conversations else []
    return {f"{name}:{root}" for name, root in on if name in agents and agents[name].transcripts}


def _grown(runtime: Runtime, profile: str, since: float) -> Iterator[TranscriptFile]:
    """Yield the grown transcripts, except old files that newly appear, as from a backup."""
    for found in found_in(runtime, profile):
        if _has_grown(found) and (found.cursor or found.modified >= since - _CLOCK_SLACK):
            yield found._replace(since=since - _CLOCK_SLACK)


def _has_grown(found: TranscriptFile) -> bool:
    return found.size != (found.cursor or Cursor()).size


def _skip_to_end(runtime: Runtime, files: Sequence[TranscriptFile]) -> None:
    if files:
        with runtime.store.archive(create=True).transaction():
            for found in files:
                _keep(runtime, found, Cursor(found.size, found.size, has_gap=True))


def _keep(runtime: Runtime, found: TranscriptFile, cursor: Cursor) -> None:
    Conversations(runtime.store.archive()).put_cursor(
        cursor_key(found.agent.name, found.transcript), cursor
    )


def cursor_key(agent: str, transcript: Transcript) -> str:
    """Return the key of a transcript's cursor. It is not the path, as agents may move the file."""
    name = "_".join(filter(None, (transcript.session, transcript.part)))
    return storable(f"{agent} {transcript.parent} {name}")
