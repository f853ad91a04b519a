"""The installed version of an agent, found once for each state of its program."""

import contextlib
from pathlib import Path

from fleet_memory.adapters.agent import Agent
from fleet_memory.adapters.machine import Machine
from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.adapters.versions import (
    is_older,
    version_by_running,
    version_in,
    version_key,
    version_of_package,
)
from fleet_memory.core.errors import FAILURES, Attention
from fleet_memory.core.text import storable
from fleet_memory.platform.files import signature_on_disk
from fleet_memory.platform.programs import behind_shim
from fleet_memory.store import meta
from fleet_memory.store.store import Store


def installed_version(store: Store, machine: Machine, agent: Agent) -> str:
    """Return the agent's version, or "" if its adapter names none or it cannot be found."""
    if not any(agent.versions):
        return ""
    known = store.get(meta.AGENT_VERSIONS)
    last_program, last_stamp, version = known.get(agent.name, ("", "", ""))
    with adapter_errors(agent):
        # The worker may have another PATH than the command that asked for its work.
        program = agent.find_program(machine) or Path(last_program)
        if not program.is_file():
            return ""
        if (stamp := signature_on_disk(behind_shim(program)) or "") != last_stamp:
            version = version_of_package(program, agent.versions.package)
            version = version or version_by_running(program, machine)
            with contextlib.suppress(*FAILURES):  # then it is found again
                found = {agent.name: [storable(program), stamp, version]}
                store.put(meta.AGENT_VERSIONS, known | found)
        updates = map(version_in, agent.downloaded_versions(machine)) if version else ()
        return max([str(version), *updates], key=version_key)


def too_old(agent: Agent, version: str, is_on: bool) -> list[Attention]:
    if not is_older(version, oldest := agent.versions.oldest):
        return []
    outcome = "it may get no memory" if is_on else "it is left alone"
    message = (
        f"{agent.title} {version} is older than {oldest}, the oldest that we know, so {outcome}."
    )
    return [Attention("too_old", f"{message} Upgrade it, and run `fleet-memory on`.")]
