"""Working out an agent's environment, arguments and prompt, and recording its session."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fleet_memory.core import files
from fleet_memory.core.checkout import find_checkout
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.home import LAUNCH_VARIABLE
from fleet_memory.core.ids import new_id
from fleet_memory.core.locks import holding
from fleet_memory.core.text import storable
from fleet_memory.host.launching import LaunchPlan, LaunchRequest
from fleet_memory.host.manager import blaming
from fleet_memory.host.wiring import wiring_for, write_launcher
from fleet_memory.recall.session_index import session_index
from fleet_memory.runtime import Runtime
from fleet_memory.store.caller import Caller
from fleet_memory.store.sessions import Session
from fleet_memory.store.switch_state import read_wish
from fleet_memory.switch.agent_link import AgentLink, link_here
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.profiles import ProfileStates


@dataclass(frozen=True)
class LaunchOptions:
    args: Sequence[str] = ()
    standalone: bool = False
    identity: str = ""
    parent: str = ""


@dataclass(frozen=True)
class Launch:
    """Start `program` with `args`, and with `env` laid over the usual environment."""

    session: str
    """Its id, for `end_session` and as another launch's parent."""
    program: str
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    system_prompt: str = ""
    """Our text for the model. `args` already carry it, unless `limits` say otherwise."""
    limits: list[str] = field(default_factory=list)
    """What this session goes without, as sentences."""
    has_memory: bool = True

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def prepare_launch(
    runtime: Runtime, name: str, folder: Path, options: LaunchOptions, pid: int | None = None
) -> Launch:
    if options.identity and not re.fullmatch(r"\w[\w.:@/ -]{0,63}", options.identity):
        raise InvalidInput("An identity is a name of at most 64 letters, digits and . : @ / - _")
    link = link_here(runtime, runtime.plugins.agent(name))
    with blaming(link.agent):
        program = str(link.agent.find_program(runtime.machine) or link.agent.program)
    session = new_id()
    parent = storable(options.parent or runtime.machine.env.get(LAUNCH_VARIABLE, ""))
    record = Session(session, name, pid, storable(folder), "", session, options.identity, parent)
    runtime.store.sessions.start(record)
    if reason := _why_not(runtime, link, options.standalone):
        limit = f"{link.agent.title} starts without fleet-memory: {reason}"
        return Launch(session, program, list(options.args), limits=[limit], has_memory=False)
    plan = _plan(runtime, link, folder, options, session)
    limits = [f"{link.agent.title} cannot take {limit} at launch." for limit in plan.limits]
    return Launch(session, program, list(plan.args), dict(plan.env), plan.system_prompt, limits)


def launch_index(runtime: Runtime, link: AgentLink, caller: Caller, has_tools: bool) -> str:
    budget = min(link.agent.prompt_characters, runtime.settings.index_characters)
    return session_index(runtime.store, caller, budget, has_tools=has_tools)


def _why_not(runtime: Runtime, link: AgentLink, standalone: bool) -> str:
    name = link.agent.name
    if not read_wish(runtime.store.db).allows(name):
        flag = " --standalone` turns it on and edits no config" if standalone else "` turns it on"
        return f"the switch is off. `fleet-memory on{flag}."
    states = ProfileStates(runtime.store.db)
    state = states.get(name, link.profile)
    if state.on_since and (standalone or not state.is_standalone):
        return ""
    if not link.edits:
        return ""
    if not standalone:
        return f"it is not switched on. Run `fleet-memory on --agent {name}`, or use --standalone."
    # Its own memory is about to go off, which may only follow its import.
    if state.blocked or not state.wanted_on:
        states.request(state, link.profile, True, {"standalone": True})
    Switch(runtime).carry_on()
    state = states.current(state)
    return f"its notes could not be imported ({state.error})." if state.error else ""


def _plan(
    runtime: Runtime, link: AgentLink, folder: Path, options: LaunchOptions, session: str
) -> LaunchPlan:
    agent, home = link.agent, runtime.home
    wiring = wiring_for(agent.name, home, None) if options.standalone else link.wiring
    caller = Caller(find_checkout(folder), options.identity or agent.name)
    request = LaunchRequest(
        machine=runtime.machine,
        profile=link.profile,
        wiring=replace(wiring, launch_id=session),
        args=list(options.args),
        folder=folder,
        index=launch_index(runtime, link, caller, has_tools=bool(link.edits)),
        standalone=options.standalone,
        has_identity=bool(options.identity),
        files_folder=home.root / "launch" / agent.name,
    )
    with blaming(agent):
        plan = agent.launch(request)
    with holding(home.lock("launch"), runtime.store.patience):
        if not home.launcher.exists():
            write_launcher(home)
        for relative, text in plan.files.items():
            if files.read_if_present(request.files_folder / relative) != text.encode():
                files.write_atomically(request.files_folder / relative, text.encode())
    return plan
