"""The adapter for Claude Code."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, Machine, TextModel, hookimpl
from fleet_memory_claude.adapter import Claude
from fleet_memory_claude.one_shot import ClaudeModel


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Claude()]


@hookimpl
def fleet_memory_text_model(setting: str, machine: Machine) -> TextModel | None:
    agent, _, model = setting.partition(":")
    return ClaudeModel(machine, model) if agent == Claude.name else None
