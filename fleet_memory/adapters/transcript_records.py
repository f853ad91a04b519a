from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleet_memory.adapters.transcripts import Event, Invoked, Reading, Transcripts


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
