"""Acting as a named agent rather than as the owner."""

from __future__ import annotations

from typing import NamedTuple

from fleet_memory.app.launch import check_identity_and_rules
from fleet_memory.core.errors import SwitchedOff
from fleet_memory.core.records import Session
from fleet_memory.policy.gate import Gate
from fleet_memory.policy.view import View, agent_principal
from fleet_memory.runtime import Runtime
from fleet_memory.store.switch_state import read_desired_state


class ActingAgent(NamedTuple):
    name: str
    identity: str = ""
    session: str = ""


def act_as(runtime: Runtime, agent: ActingAgent, action: str) -> None:
    """Make the agent the runtime's principal for one action, as its own tool call would be."""
    store, settings = runtime.store, runtime.settings
    check_identity_and_rules(runtime, agent.name, agent.identity, ())
    if not read_desired_state(store.db).allows(agent.name):
        raise SwitchedOff(f"fleet-memory is switched off for {agent.name}.")
    launch = store.sessions.get(agent.session, agent.name) or Session("", agent.name)
    launch = launch._replace(identity=launch.identity or agent.identity)
    principal = agent_principal(
        settings, agent.name, runtime.principal().checkout, agent.session, launch
    )
    View(store, principal).require(action)
    if action not in ("read", "history"):
        principal = Gate(agent.name, runtime.env, is_sealed=False).admit(
            store, principal, settings, {}, 1
        )
    runtime.acting_as = principal._replace(is_attended=False)
