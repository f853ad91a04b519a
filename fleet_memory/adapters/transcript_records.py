from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fleet_memory.adapters.transcripts import Event, Invoked, Reading, Transcripts


def events_of(transcripts: Transcripts, record: Mapping[str, Any], file: Path) -> list[Event]:
    """A record that the adapter fails on holds up no other, and may have told of a fetch."""
    try:
        return [
            each
            for event in transcripts.events(record)
            for each in (transcripts.run_by(event, file) if isinstance(event, Invoked) else [event])
        ]
    except Exception:
        return [Reading("host")]
