"""Asking an adapter about a subagent, from a hook or a server that has loaded no plugin yet."""

from collections.abc import Mapping
from pathlib import Path

from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.manager import adapter_errors, load_agent
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.core.memory import Subagent


def describe_subagent(name: str, env: Mapping[str, str], folder: Path, kind: str) -> Subagent:
    agent = load_agent(name)
    if agent is None:
        return Subagent(name, kind)
    with adapter_errors(agent):
        return agent.subagent(agent.profile(Machine(env)), folder, kind)


def stores_of_subagent(subagent: Subagent, env: Mapping[str, str], folder: Path) -> list[NoteStore]:
    """Return the stores known to hold this subagent's notes, for a session in `folder`."""
    agent = load_agent(subagent.agent)
    if agent is None:
        return []
    with adapter_errors(agent):
        stores = agent.subagent_stores(agent.profile(Machine(env)), folder)
        return [each for each in stores if each.subagent == subagent.name and not each.problem]
