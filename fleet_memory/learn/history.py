"""The history that is not in yet: finding it by project, and reading it, the newest first."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.transcripts import head_events
from fleet_memory.capture.failures import FailureReader
from fleet_memory.capture.recorder import Recorder
from fleet_memory.capture.rewinds import rewinds_in
from fleet_memory.capture.transcript_files import TranscriptFile, with_reading_ahead
from fleet_memory.capture.transcript_tail import (
    all_transcripts,
    conversation_of,
    import_transcript,
    is_kept,
    is_unlogged,
    survey_transcripts,
)
from fleet_memory.core.archive_records import Conversation, ConversationEntry
from fleet_memory.core.text import counted
from fleet_memory.learn.prompts import may_be_read
from fleet_memory.platform.checkout import Checkout, find_checkout
from fleet_memory.platform.locks import locked
from fleet_memory.platform.places import Places
from fleet_memory.runtime import Runtime
from fleet_memory.store.projects import default_name


class ProjectHistory(NamedTuple):
    name: str
    files: list[TranscriptFile]
    """In the order in which to read them."""
    conversations: int
    """How many of its sessions were never read, without subagents."""


class _Head(NamedTuple):
    folder: str
    first_message: str


def find_history(runtime: Runtime, here: Checkout | None) -> list[ProjectHistory]:
    """Return the transcripts that have something to read: of one checkout's project, or of all.

    Among them are those that are not kept, until a model has read their prompts.
    """
    store, log = runtime.store, runtime.store.archive().conversations
    by_folder: dict[str, list[tuple[TranscriptFile, str, bool]]] = defaultdict(list)
    for found in (each for each in all_transcripts(runtime) if each.size):
        is_new = _is_new(runtime, found)
        is_awaited = not (is_kept(runtime, found) or found.transcript.parent)
        if is_new or (is_awaited and not log.read_by_model(found.id)[0]):
            head = _head_of(runtime, found)
            by_folder[head.folder].append((found, head.first_message or found.key, is_new))
    projects: dict[str, tuple[str, list[tuple[TranscriptFile, str, bool]]]] = {}
    for folder, files in by_folder.items():
        is_a_path = os.path.isabs(folder) and "\0" not in folder
        checkout = find_checkout(Path(folder)) if is_a_path else None
        key = _project_key(runtime, checkout) if checkout else ""
        if not store.projects.is_excluded(checkout) and (
            not here or key == _project_key(runtime, here)
        ):
            projects.setdefault(key, (default_name(checkout) if checkout else "", []))[1].extend(
                files
            )
    histories = [
        ProjectHistory(
            name,
            _in_order(files),
            len({f.id for f, _, is_new in files if is_new and not f.transcript.parent}),
        )
        for name, files in projects.values()
    ]
    histories.sort(key=lambda each: -max(found.modified for found in each.files))
    in_order = iter(with_reading_ahead([found for each in histories for found in each.files]))
    return [each._replace(files=[next(in_order) for _ in each.files]) for each in histories]


def summary_of(histories: Sequence[ProjectHistory]) -> str:
    """Return what there is to read, such as "412 conversations in 6 projects", or ""."""
    counts = [each.conversations for each in histories if each.conversations]
    where = f"{counted(sum(counts), 'conversation')} in {counted(len(counts), 'project')}"
    return where if counts else ""


def _project_key(runtime: Runtime, checkout: Checkout) -> str:
    return next(iter(runtime.store.projects.own(checkout)), checkout.remote or str(checkout.root))


def _is_new(runtime: Runtime, found: TranscriptFile) -> bool:
    commands = runtime.store.archive().failures.cursor(found.key)
    lacks_commands = not commands or commands.has_gap or commands.size != found.size
    return lacks_commands or (is_kept(runtime, found) and is_unlogged(found))


def _head_of(runtime: Runtime, found: TranscriptFile) -> _Head:
    folder = found.transcript.folder
    with contextlib.suppress(OSError):  # reading it will say why
        for event in head_events(found.reader, found.transcript):
            folder = folder or (event.folder if isinstance(event, said.About) else "")
            if folder and isinstance(event, said.Said):
                return _Head(folder, event.id)
    session = runtime.store.sessions.get(found.id, found.agent.name)
    return _Head(folder or (session.folder if session else ""), "")


def _in_order(files: Sequence[tuple[TranscriptFile, str, bool]]) -> list[TranscriptFile]:
    """Put the newest first, but an original before its copies, so that it keeps its own turns."""
    families = defaultdict(list)
    for found, first_message, _ in sorted(files, key=lambda each: each[0].modified):
        families[first_message].append(found)
    newest_first = sorted(families.values(), key=lambda family: -family[-1].modified)
    return [found for family in newest_first for found in family]


class HistoryReader:
    """Logs transcripts and notes their failures. Of those not to be kept it holds the prompts."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._failures = runtime, FailureReader(runtime.store)
        self.unlogged: list[tuple[Conversation, list[ConversationEntry]]] = []
        self._places = Places()
        self.count = 0
        """How many sessions were new, without subagents."""

    def read(self, found: TranscriptFile, tick: Callable[[], None]) -> None:
        """`tick` is called between batches, and may raise to stop."""
        runtime, store = self._runtime, self._runtime.store
        lock = locked(runtime.home.lock("conversations"), -1)
        with lock if store.persistent else contextlib.nullcontext():
            found = found._replace(
                cursor=store.archive().conversations.cursor(found.key)
            ).parsed_once()
            self.count += _is_new(runtime, found) and not (
                found.transcript.parent or found.transcript.part
            )
            survey = survey_transcripts(runtime, [found], self._places)
            if is_kept(runtime, found):
                if is_unlogged(found):
                    import_transcript(runtime, found, False, tick, survey)
                about = store.archive().conversations.get(found.id)
            else:
                recorder = Recorder(
                    store, conversation_of(found), found.modified, survey, sanitized=found.sanitized
                )
                with contextlib.suppress(OSError):
                    recorder.rewound = rewinds_in(found, 0).stretches
                    for events, position, _ in found.events(0):
                        recorder.take(events, position)
                about = self._hold(*recorder.unsaved())
            self._failures.read(found, about, survey)

    def _hold(
        self, about: Conversation | None, entries: list[ConversationEntry]
    ) -> Conversation | None:
        store = self._runtime.store
        if about is None or not entries:
            return None
        about = about._replace(started=entries[0].at, updated=entries[-1].at, last_entry=0)
        if may_be_read(store, [about]):
            self.unlogged.append((about, [each for each in entries if each.role != "tool"]))
        return about
