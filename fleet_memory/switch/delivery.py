"""Whether memory reaches an agent's sessions, judged by its transcripts and our own records."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.manager import AdapterBroken, adapter_errors
from fleet_memory.adapters.transcript_places import listed_in
from fleet_memory.capture.transcript_files import TranscriptFile, transcript_files
from fleet_memory.core import clock
from fleet_memory.core.errors import Attention
from fleet_memory.core.permissions import Access
from fleet_memory.core.text import first_few, printable, storable
from fleet_memory.recall.frame import OPEN, without_markup
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink

_LATEST = 10
_WITHIN = 7 * clock.DAY
_GRACE = 15
"""Seconds that a start hook may take, while its session's first prompt is already written."""
_FRAMES = (OPEN.strip(), without_markup(OPEN).strip())


class _Beginning(NamedTuple):
    at: float
    folder: str
    is_answered: bool


def delivery_faults(runtime: Runtime, link: AgentLink, since: float) -> Iterator[Attention]:
    """Yield a fault if the latest session in some folder, begun after `since`, got no index."""
    store, name, title = runtime.store, link.agent.name, link.agent.title
    missed: dict[str, str] = {}
    files = _latest(runtime, link, max(since, clock.now() - _WITHIN)) if link.has_hooks else []
    for file in files:
        if session := store.sessions.get(file.id, name):
            if session.started >= since and (activity := store.activity(file.id)).turn():
                missed.setdefault(session.folder, "" if activity.had_start_text() else "index")
        elif (start := _beginning(file)) and start.at >= since:
            launches = store.sessions.launches_of(file.id, name, start.folder, start.at)
            is_due = start.is_answered or not clock.is_recent(start.at, _GRACE)
            if is_due and not any(each.access == Access.NONE for each in launches):
                has_run = store.sessions.last_hook_run(name, start.folder) or 0
                missed.setdefault(start.folder, "hook" * (has_run < start.at))
    for cause in ("hook", "index"):
        if folders := [
            printable(each) or "a folder"
            for each, why in missed.items()
            if why == cause and os.path.isdir(each or "/")
            if not (each and store.projects.excludes_folder(each))
        ]:
            where = f"{title}'s latest session in {first_few(folders, 3)}"
            if cause == "hook":
                message = f"{where} ran without our start hook, so it got no memory index."
                yield Attention("no_start_hook", f"{message} {link.agent.hook_advice}")
            else:
                step = "If a new session does not mend it, `fleet-memory doctor --fix` may."
                yield Attention("index_not_taken", f"{where} never took its memory index. {step}")


def _latest(runtime: Runtime, link: AgentLink, since: float) -> list[TranscriptFile]:
    """Return the main transcripts that have grown since then, the latest first."""
    if not (reader := link.agent.transcripts):
        return []
    with contextlib.suppress(AdapterBroken, OSError), adapter_errors(link.agent):
        listed = listed_in(reader, reader.roots(link.profile), runtime.working_copies)
        files = transcript_files(link.agent, reader, [each for each in listed if not each.parent])
        grown = (each for each in files if each.modified >= since)
        return sorted(grown, key=lambda each: -each.modified)[:_LATEST]
    return []  # the log reports it


def _beginning(file: TranscriptFile) -> _Beginning | None:
    """Return how a session began, unless it has no prompt, is a subagent's, or has our text."""
    at, folder, is_answered = 0.0, file.transcript.folder, False
    with contextlib.suppress(OSError):
        for record, end in file.reader.records(file.transcript, 0):
            if any(each in str(record) for each in _FRAMES):  # a read-only home keeps no record
                return None
            for event in (
                said.events_of(file.reader, record, file.transcript.path) if record else ()
            ):
                match event:
                    case said.About() if "subagent" in event.kinds:
                        return None
                    case said.About():
                        folder = folder or event.folder
                    case said.WorkedIn(stays=True):
                        folder = folder or event.folder
                    case said.Said(role="user"):
                        at = at or said.moment_of(event.at) or file.modified
                    case said.Said() | said.ToolUse():
                        is_answered = bool(at)
            if is_answered or file.reader.bytes_between(file.transcript, 0, end) > said.HEAD_BYTES:
                break
    return _Beginning(at, storable(folder), is_answered) if at else None
