"""What a new session in one project is given, memory by memory, and what that costs."""

from typing import NamedTuple

from fleet_memory.app.projects import ProjectSummary, list_projects
from fleet_memory.app.session_start import closing_lines
from fleet_memory.core.memory import Memory, Scope, ScopeRef
from fleet_memory.core.text import tokens_in
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.recall.session_index import IndexLimits, session_index
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import Principal
from fleet_memory.switch.agent_link import link_of
from fleet_memory.switch.profiles import ProfileStates
from fleet_memory.switch.session_starts import start_limits


class Given(NamedTuple):
    memory: Memory
    form: str
    """`whole`, `start`, `line` or `name`."""
    tokens: int


class ProjectStart(NamedTuple):
    agent: str
    """Empty if no agent is on, and then no agent's limits apply."""
    agents: dict[str, str]
    """The titles of the agents that are on, by name."""
    text: str
    given: list[Given]
    left_out: int
    is_capped: bool
    """Whether the agent's own limit, and not our budget, decided what fits."""

    @property
    def tokens(self) -> int:
        return tokens_in(self.text)


def project_start(runtime: Runtime, project: ProjectSummary, agent: str = "") -> ProjectStart:
    """Build the start text as that agent's hook would, or else as the first one's that is on."""
    store, budget = runtime.store, runtime.settings.index_characters
    states = {each.agent: each for each in ProfileStates(store).all() if each.wanted_on}
    links = {name: link_of(runtime, states[name]) for name in sorted(states)}
    agent = agent if agent in links else next(iter(links), "")
    checkout = next(map(find_checkout, project.working_copies), None)
    scope_ref = None if checkout else ScopeRef(Scope.PROJECT, project.id)
    allowed = store.settings().permissions(agent)
    principal = Principal(agent or "any agent", checkout, permissions=allowed, scope_ref=scope_ref)
    limits = start_limits(links[agent], budget) if agent else IndexLimits(budget)
    closing = closing_lines(store, principal, None, is_new=True)
    index, given = session_index(store, principal, limits, closing=closing), list[Given]()
    for layout in index.layouts:
        for each, text in layout.texts.items():
            form = "whole" if layout.is_whole(each) else "start"
            given.append(Given(each.memory, form, tokens_in(text)))
        given += (Given(c.memory, "line", tokens_in(line)) for c, line in layout.lines.items())
        given += (Given(each.memory, "name", tokens_in(each.memory.name)) for each in layout.named)
    titles = {name: link.agent.title for name, link in links.items()}
    left_out = sum(layout.left_out for layout in index.layouts)
    return ProjectStart(agent, titles, index.text, given, left_out, index.is_capped)


def start_tokens(runtime: Runtime) -> dict[str, int]:
    """Return what a session's start costs in each project that is not excluded, by its id."""
    included = (each for each in list_projects(runtime) if not each.excluded)
    return {each.id: project_start(runtime, each).tokens for each in included}
