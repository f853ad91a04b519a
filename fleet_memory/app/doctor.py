"""Checking that each enabled agent really works, and saying how to mend what does not."""

from collections.abc import Iterator
from typing import NamedTuple

from fleet_memory.app.review import store_problems
from fleet_memory.core.errors import Attention, FleetMemoryError, describe
from fleet_memory.platform.home import Home
from fleet_memory.platform.worker import stop_worker
from fleet_memory.runtime import Runtime
from fleet_memory.switch import repair
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.delivery import delivery_faults
from fleet_memory.switch.diagnostics import (
    REPAIR,
    config_faults,
    inherited_attention,
    switch_problems,
)
from fleet_memory.switch.preview import links_to_switch_on
from fleet_memory.switch.probes import failed_probes
from fleet_memory.switch.profiles import Phase, ProfileState, ProfileStates
from fleet_memory.sync.key_expiry import expiry_attention


class Finding(NamedTuple):
    agent: str | None
    kind: str
    message: str
    fix: str
    is_fault: bool
    """True for a fault; False for a warning, despite which the agent still works."""


def examine_databases(home: Home) -> list[Finding]:
    damaged = repair.damaged_databases(home).items()
    return [
        Finding(None, "store", f"{path} is damaged: {damage}.", REPAIR, True)
        for path, damage in damaged
    ]


def examine(runtime: Runtime) -> list[Finding]:
    warnings = [*runtime.attention, *store_problems(runtime), *repair.unfound_projects(runtime)]
    warnings += expiry_attention(runtime.store)
    faults = ("rebuilt", "copied")
    findings = [_finding(None, item, item.kind in faults) for item in warnings]
    for state in ProfileStates(runtime.store).all():
        link = link_of(runtime, state)
        given_up = state.is_out_of_reach and not state.is_pending
        findings += (_finding(state.agent, i, not given_up) for i in switch_problems(link, state))
        if state.phase is Phase.ON and not (state.is_standalone or state.is_out_of_reach):
            findings += _examine_agent(runtime, link, state)
    links, left_out = links_to_switch_on(runtime, ())
    findings += (_finding(None, item, False) for item in left_out if item.kind == "too_old")
    for link in links:
        findings += (_finding(link.agent.name, item, True) for item in inherited_attention(link))
    return list(dict.fromkeys([*examine_databases(runtime.home), *findings]))


def _examine_agent(runtime: Runtime, link: AgentLink, state: ProfileState) -> Iterator[Finding]:
    name = state.agent
    try:
        yield from (_finding(name, item, True) for item in config_faults(link))
    except (FleetMemoryError, OSError) as error:
        yield _finding(name, Attention("config", describe(error)), True)
        return
    folder = runtime.cwd or link.profile.user_home
    for failure in failed_probes(link, runtime.env, folder):
        yield Finding(name, "command", failure, REPAIR, True)
    last_run = runtime.store.sessions.last_hook_run(name) or 0
    undelivered = list(delivery_faults(runtime, link, state.on_since or 0))
    yield from (_finding(name, item, True) for item in undelivered)
    if link.has_hooks and last_run < (state.on_since or 0) and not undelivered:
        message = f"{link.agent.title}'s start hook is installed but has not run since `on`."
        fix = "Start a new session. If the agent asks whether to trust the hook, say yes."
        yield Finding(name, "hook_never_ran", message, fix, False)


def _finding(agent: str | None, item: Attention, is_fault: bool) -> Finding:
    """Return a finding for an attention item, taking its message's last sentence as the fix."""
    cause, stop, step = item.message.rpartition(". ")
    return Finding(agent, item.kind, cause + "." if stop else step, step if stop else "", is_fault)


def repair_databases(home: Home, dry_run: bool = False) -> list[str]:
    """Replace damaged databases, setting them aside in `backups/`, and say what that costs."""
    databases = repair.databases_to_replace(home)
    said = [repair.consequence(home, database) for database in databases]
    if databases and not dry_run:
        stop_worker(home)
        repair.replace_databases(home, databases)
    return said


def end_repair_notices(runtime: Runtime) -> list[str]:
    return list(repair.clear_repaired_notices(runtime.store))


def findings_of_failure(home: Home, error: Exception) -> list[Finding]:
    """Return what is wrong with a store that cannot be opened."""
    return examine_databases(home) or [Finding(None, "store", describe(error), "", True)]
