"""The adapter for Codex."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, hookimpl
from fleet_memory_codex.adapter import Codex


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Codex()]
