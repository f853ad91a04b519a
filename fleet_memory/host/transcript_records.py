from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fleet_memory.host.transcripts import Event, Reading, Transcripts


def events_of(transcripts: Transcripts, record: Mapping[str, Any]) -> list[Event]:
    """A record that the adapter fails on holds up no other, and may have told of a fetch."""
    try:
        return list(transcripts.events(record))
    except Exception:
        return [Reading("host")]
