"""The adapter for Codex."""

from collections.abc import Iterable

from fleet_memory.plugin import Agent, Machine, TextModel, hookimpl
from fleet_memory_codex.adapter import Codex
from fleet_memory_codex.one_shot import CodexModel


@hookimpl
def fleet_memory_agents() -> Iterable[Agent]:
    return [Codex()]


@hookimpl
def fleet_memory_text_model(setting: str, machine: Machine) -> TextModel | None:
    agent, _, model = setting.partition(":")
    return CodexModel(machine, model) if agent == Codex.name else None
