"""Asking an adapter about a subagent, from a hook or a server that has loaded no plugin yet."""

from collections.abc import Mapping
from pathlib import Path

from fleet_memory.core.memory import Subagent
from fleet_memory.host.machine import Machine
from fleet_memory.host.manager import blaming, load_agent


def describe_subagent(name: str, env: Mapping[str, str], folder: Path, kind: str) -> Subagent:
    agent = load_agent(name)
    if agent is None:
        return Subagent(name, kind)
    with blaming(agent):
        return agent.subagent(agent.profile(Machine(env)), folder, kind)
