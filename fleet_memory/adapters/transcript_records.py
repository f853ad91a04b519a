from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fleet_memory.adapters.transcripts import Event, Invoked, Reading, Transcript, Transcripts
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput

HEAD_BYTES = 256 * 1024
"""How much of a transcript's start is read for what kind of session it is, and its first prompt."""
HOOK_BYTES = 2 * 1024 * 1024
"""How much of a transcript's end is read while an agent waits."""
_HEAD_RECORDS = 20


def head_events(transcripts: Transcripts, transcript: Transcript) -> Iterator[Event]:
    for record, end in itertools.islice(transcripts.records(transcript, 0), _HEAD_RECORDS):
        yield from events_of(transcripts, record, transcript.path) if record else ()
        if end > HEAD_BYTES:
            return


def moment_of(written: str) -> float:
    """Return the time of a message, or 0 if it has none."""
    try:
        return min(max(clock.parse(written), 0), clock.now()) if written else 0
    except (InvalidInput, OverflowError):
        return 0


def events_of(transcripts: Transcripts, record: Mapping[str, Any], file: Path) -> list[Event]:
    """Return a transcript record's events, without letting an adapter's error block the rest.

    A record that the adapter fails on may have described a fetch, so it counts as one.
    """
    try:
        return [
            each
            for event in transcripts.events(record)
            for each in (transcripts.run_by(event, file) if isinstance(event, Invoked) else [event])
        ]
    except Exception:
        return [Reading("host")]
