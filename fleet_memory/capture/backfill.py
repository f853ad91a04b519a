"""Importing conversations from before logging began, which happens only at the user's request."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.capture.transcript_files import TranscriptFile
from fleet_memory.capture.transcript_tail import found_in, read_unread
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.platform.locks import locked
from fleet_memory.runtime import Runtime
from fleet_memory.store.conversations import Cursor


def older_transcripts(
    runtime: Runtime, agents: Sequence[str] = ()
) -> tuple[list[TranscriptFile], int]:
    """Return the transcripts with unread parts, and a count of those skipped as past retention."""
    if not runtime.settings.log_conversations:
        raise InvalidInput("Logging is off. `fleet-memory config set log_conversations true`.")
    found = [
        each
        for each in _all_transcripts(runtime, agents)
        if each.size and (not each.cursor or each.cursor.has_gap or each.cursor.size != each.size)
    ]
    days = runtime.settings.conversation_days
    recent = [f for f in found if not days or f.modified > clock.now() - days * clock.DAY]
    return sorted(recent, key=lambda each: each.modified), len(found) - len(recent)


def import_transcripts(
    runtime: Runtime,
    files: Sequence[TranscriptFile],
    summarise: bool,
    progress: Callable[[int, int], None],
) -> int:
    """Import transcripts and return how many gained entries. `progress` may raise to stop."""
    gained = 0
    for done, found in enumerate(files):
        is_whole = found.cursor and not found.cursor.has_gap
        kinds = ["asked"] if summarise else [] if is_whole else ["older"]
        with locked(runtime.home.lock("conversations"), -1):
            unread = found if is_whole else found._replace(cursor=Cursor())
            gained += bool(read_unread(runtime, unread, kinds, partial(progress, done, len(files))))
        progress(done + 1, len(files))
    return gained


def mark_turns_as_seen(runtime: Runtime, forgotten: Collection[str]) -> None:
    """Re-read forgotten conversations, storing nothing, so that forks' copies are skipped too."""
    with locked(runtime.home.lock("conversations"), -1):
        for found in _all_transcripts(runtime, ()):
            if found.transcript.session in forgotten:
                read_unread(runtime, found._replace(cursor=Cursor()))


def conversations_with_transcripts(runtime: Runtime) -> set[str]:
    return {found.transcript.session for found in _all_transcripts(runtime, ())}


def _all_transcripts(runtime: Runtime, agents: Sequence[str]) -> Iterator[TranscriptFile]:
    for agent in list(map(runtime.plugins.agent, agents)) or runtime.plugins.agents.values():
        known = runtime.store.switch.transcript_roots(agent.name)
        with adapter_errors(agent):
            here = (
                [str(agent.profile(runtime.machine).transcript_root)] if agent.transcripts else []
            )
        for root in dict.fromkeys([*here, *known]):
            yield from found_in(runtime, f"{agent.name}:{root}")
