"""The adapter for Claude Code."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, hookimpl
from fleet_memory_claude.adapter import Claude


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Claude()]
