"""The adapter for Muse Code."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, hookimpl
from fleet_memory_muse.adapter import Muse


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Muse()]
