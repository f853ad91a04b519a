"""Whether a person takes part in a session."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.manager import load_agent
from fleet_memory.adapters.transcript_records import events_of

_HEAD_RECORDS = 20


def is_unattended(agent: str, env: Mapping[str, str], session: str, transcript: str) -> bool:
    """Return whether the agent's environment or transcript shows a headless run or a subagent."""
    adapter = load_agent(agent)
    if not (adapter and (reader := adapter.transcripts)):
        return False
    kinds = set(reader.call_facts({}, env).kinds)
    with contextlib.suppress(OSError, ValueError):  # it may not be written yet
        records = (
            reader.records(said.Transcript(Path(transcript), session), 0)
            if transcript
            else iter(())
        )
        for record in filter(None, (each for each, _ in itertools.islice(records, _HEAD_RECORDS))):
            events = events_of(reader, record, Path(transcript))
            if about := next((each for each in events if isinstance(each, said.About)), None):
                kinds |= set(about.kinds)
                break
    return not kinds.isdisjoint(("headless", "subagent"))
