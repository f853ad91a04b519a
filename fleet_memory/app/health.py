"""Whether memory reaches each agent's sessions, and if not, why."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from fleet_memory.core.errors import Attention, FleetMemoryError, describe
from fleet_memory.core.permissions import Access
from fleet_memory.runtime import Runtime
from fleet_memory.store.health import store_attention
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.diagnostics import agent_faults, switch_problems
from fleet_memory.switch.preview import links_to_switch_on
from fleet_memory.switch.profiles import Phase, ProfileState, ProfileStates

_OF_THE_STORE = ("missing", "rebuilt")
"""The kinds of notice by which memories are lost to every agent."""
_SESSIONS_LOOKED_AT = 30


class Condition(StrEnum):
    FAULTY = "faulty"
    WORKING = "working"
    UNTRIED = "untried"
    """No session has started since it was switched on."""
    SWITCHING = "switching"
    BARRED = "barred"
    """The user has given it no access."""
    ABSENT = "absent"
    """Its folder is gone."""
    OFF = "off"


class AgentHealth(NamedTuple):
    agent: str
    title: str
    root: Path
    condition: Condition
    last_given: float | None
    """When a memory last reached one of its sessions."""
    last_session: float | None
    faults: list[Attention]


class Health(NamedTuple):
    agents: list[AgentHealth]
    store_faults: list[Attention]

    def titles(self, condition: Condition) -> list[str]:
        return list(dict.fromkeys(a.title for a in self.agents if a.condition == condition))

    @property
    def faults(self) -> list[Attention]:
        return [*self.store_faults, *(fault for each in self.agents for fault in each.faults)]

    @property
    def condition(self) -> Condition:
        """The first that holds for any agent."""
        found = {each.condition for each in self.agents} | {Condition.OFF}
        return Condition.FAULTY if self.store_faults else next(c for c in Condition if c in found)

    @property
    def verdict(self) -> str:
        """The answer to "Is it working?"."""
        working, faulty = self.titles(Condition.WORKING), self.titles(Condition.FAULTY)
        if self.store_faults:
            return "No. The stored memories need repair."
        if faulty and working:
            return f"Partly. It works in {_listed(working)}, but is broken in {_listed(faulty)}."
        if faulty:
            return f"No. It is broken in {_listed(faulty)}."
        return {
            Condition.WORKING: f"Yes, in {_listed(working)}.",
            Condition.UNTRIED: "Not known yet. No session has had it since you switched on.",
            Condition.SWITCHING: "Not just now. The switch is still at work.",
            Condition.ABSENT: "No. No agent's folder can be found.",
            Condition.BARRED: "No. You have given no agent access.",
            Condition.OFF: "No. It is switched off."
            if self.agents
            else "No. No agent is installed.",
        }[self.condition]


def check_health(runtime: Runtime) -> Health:
    states, (links, _) = ProfileStates(runtime.store), links_to_switch_on(runtime, ())
    installed = [states.get(link.agent.name, link.profile) for link in links]
    known = {state.owner: state for state in (*installed, *states.all())}
    agents = [health_of(runtime, link_of(runtime, state), state) for state in known.values()]
    return Health(agents, store_faults(store_attention(runtime.store)))


def store_faults(attention: Sequence[Attention]) -> list[Attention]:
    return [item for item in attention if item.kind in _OF_THE_STORE]


def health_of(runtime: Runtime, link: AgentLink, state: ProfileState) -> AgentHealth:
    store, name, faults = runtime.store, state.agent, list[Attention]()
    try:
        faults += switch_problems(link, state)
        faults += agent_faults(runtime, link, state)
    except (FleetMemoryError, OSError) as error:
        faults.append(Attention("config", f"{link.agent.title}: {describe(error)}"))
    # A launch that failed has a record too, but no activity.
    latest = store.sessions.latest_of(name, _SESSIONS_LOOKED_AT)
    reached = [
        (id_, started)
        for id_, folder, started in latest
        if store.activity(id_).began() and not (folder and store.projects.excludes_folder(folder))
    ]
    given = (store.usage.last_given(id_) for id_, _ in reached)
    started = max((at for _, at in reached), default=None)
    conditions = {
        Condition.FAULTY: faults,
        Condition.SWITCHING: state.is_pending,
        Condition.OFF: state.phase is not Phase.ON,
        Condition.ABSENT: state.is_out_of_reach,
        Condition.BARRED: store.settings().permissions(name).access == Access.NONE,
        Condition.UNTRIED: (started or 0) < (state.on_since or 0) or not started,
    }
    condition = next((each for each, holds in conditions.items() if holds), Condition.WORKING)
    last_given = max(given, default=0) or None
    return AgentHealth(
        name, link.agent.title, state.profile.root, condition, last_given, started, faults
    )


def _listed(titles: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(titles[:-1]), *titles[-1:])))
