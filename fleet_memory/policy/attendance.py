"""Whether a person takes part in a session."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from fleet_memory.adapters import transcripts as said
from fleet_memory.adapters.manager import load_agent
from fleet_memory.adapters.transcripts import head_events


def is_unattended(agent: str, env: Mapping[str, str], session: str, transcript: str) -> bool:
    """Return whether the agent's environment or transcript shows a headless run or a subagent."""
    adapter = load_agent(agent)
    if not (adapter and (reader := adapter.transcripts)):
        return False
    kinds = set(reader.call_facts({}, env).kinds)
    with contextlib.suppress(OSError, ValueError):  # it may not be written yet
        head = head_events(reader, said.Transcript(Path(transcript), session)) if transcript else ()
        kinds |= next((set(each.kinds) for each in head if isinstance(each, said.About)), set())
    return not kinds.isdisjoint(("headless", "subagent"))
