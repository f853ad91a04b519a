"""Working out an agent's environment, arguments and prompt, and recording its session."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from fleet_memory.adapters.launch import LaunchPlan, LaunchRequest
from fleet_memory.adapters.manager import adapter_errors
from fleet_memory.adapters.wiring import write_launcher
from fleet_memory.app.agent_names import check_agent_name
from fleet_memory.app.threads import join_thread
from fleet_memory.capture.brief import Brief, Handover, give_brief
from fleet_memory.capture.transcript_tail import read_new_turns, update_logging
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput, NotAllowed
from fleet_memory.core.ids import new_id
from fleet_memory.core.own_agents import is_an_agents_name
from fleet_memory.core.permissions import ACCESS_VARIABLE, RULE, Access, Permissions
from fleet_memory.core.records import Session
from fleet_memory.core.text import storable, utf16_length
from fleet_memory.platform import files
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.home import HOME_VARIABLE, LAUNCH_VARIABLE
from fleet_memory.platform.locks import locked
from fleet_memory.platform.programs import command_for
from fleet_memory.policy.view import agent_principal
from fleet_memory.recall.session_index import IndexLimits, SessionIndex, session_index
from fleet_memory.recall.threads import mark_caught_up, thread_lines
from fleet_memory.runtime import Runtime
from fleet_memory.store.principal import Principal
from fleet_memory.switch.agent_link import AgentLink, link_here
from fleet_memory.switch.machine import Switch
from fleet_memory.switch.notices import native_write_attention
from fleet_memory.switch.profiles import Phase, ProfileStates
from fleet_memory.transfer.importer import Importer


@dataclass(frozen=True)
class LaunchOptions:
    args: Sequence[str] = ()
    standalone: bool = False
    identity: str = ""
    parent: str = ""
    access: Access = Access.WRITE
    deny: Sequence[str] = ()
    thread: str = ""
    continues: str = ""
    """The id of a conversation to carry on, or `last`."""

    def session(self, agent: str) -> Session:
        """Return a record, with no id yet, of what these options say about the session."""
        deny = " ".join(self.deny)
        record = Session("", agent, identity=self.identity, access=self.access, deny=deny)
        return record._replace(thread=self.thread, continues=self.continues)


@dataclass(frozen=True)
class Launch:
    """A prepared launch: run `program` with `args`, and with `env` added to the environment."""

    session: str
    """The session's id, to pass to `end_session` or as another launch's parent."""
    program: str
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)
    system_prompt: str = ""
    """Our text for the model. `args` carry it or point to it, unless `limits` say otherwise."""
    limits: list[str] = field(default_factory=list)
    """Messages on the features that this session lacks."""
    has_memory: bool = True
    access: str = Access.WRITE
    """The session's maximum access: its own limit, or a narrower one that it inherits."""
    thread: str = ""
    brief: str = ""
    """The brief of the conversation that it carries on. It comes with the first prompt."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def prepare_launch(
    runtime: Runtime, name: str, folder: Path, options: LaunchOptions, pid: int | None = None
) -> Launch:
    check_identity_and_rules(runtime, name, options.identity, options.deny)
    link, program = None, name
    if name in runtime.plugins.agents:
        link = link_here(runtime, runtime.plugins.agent(name))
        with adapter_errors(link.agent):
            program = str(link.agent.find_program(runtime.machine) or link.agent.program)
    else:
        check_agent_name(runtime, name)
    session = new_id()
    parent = storable(options.parent or runtime.env.get(LAUNCH_VARIABLE, ""))
    options = _with_parents_limits(runtime, options, parent)
    brief = _brief(runtime, name, folder, options)
    options = replace(options, continues=brief.conversation.id if brief else "")
    if options.thread:
        join_thread(runtime, options.thread)
    is_limited = options.access is not Access.WRITE or bool(options.deny)
    record = options.session(name)._replace(id=session, launch=session, parent=parent, pid=pid)
    record = record._replace(folder=storable(folder), access=options.access if is_limited else "")
    launch = Launch(session, program, list(options.args), access=options.access)
    launch = replace(launch, thread=options.thread, brief=brief.text if brief else "")
    if link is None:  # its hooks and our server learn the rest from the record
        env = {HOME_VARIABLE: str(runtime.home.root), LAUNCH_VARIABLE: session}
        is_on = runtime.store.switch.desired().allows(name)
        limits = [f"{name} starts without fleet-memory: the switch is off."] * (not is_on)
        env |= {ACCESS_VARIABLE: options.access} if is_limited else {}
        launch = replace(launch, env=env, limits=limits, has_memory=is_on)
    elif reason := _no_memory_reason(runtime, link, options.standalone):
        limit = f"{link.agent.title} starts without fleet-memory: {reason}"
        launch = replace(launch, limits=[limit], has_memory=False)
        if is_limited:  # it must hold if the switch goes on later
            plan = _plan(runtime, link, folder, replace(options, standalone=False), session, False)
            launch = replace(launch, args=list(plan.args), env=dict(plan.env))
        elif _awaits_write_back(runtime, link):  # its own memory returns only after that
            launch = replace(launch, env=dict(_plan(runtime, link, folder, options, "").env))
    else:
        principal = launch_principal(runtime, name, folder, options)._replace(session=session)
        lines = [thread_lines(runtime.store, principal)]
        lines += [give_brief(runtime.store, principal, brief)] if brief else []
        if options.thread:
            mark_caught_up(runtime.store, runtime.store.activity(session))
        closing = "\n".join(filter(None, lines))
        plan = _plan(runtime, link, folder, options, session, closing=closing)
        given = (plan.system_prompt, *plan.files.values())
        if brief and any(brief.text in each for each in given):  # no hook need give it again
            record = record._replace(continues="")
        limits = [f"{link.agent.title} cannot take {limit} at launch." for limit in plan.limits]
        limits += _notes_left_behind(runtime, link, folder) if plan.env else []
        launch = replace(launch, args=list(plan.args), env=dict(plan.env), limits=limits)
        launch = replace(launch, system_prompt=plan.system_prompt)
    update_logging(runtime)  # a standalone launch may just have switched its agent on
    program, *args = command_for(launch.program, launch.args, runtime.env)
    runtime.store.sessions.start(record)
    return replace(launch, program=program, args=args)


def prepare_own_session(
    runtime: Runtime, name: str, id_: str, folder: Path, options: LaunchOptions
) -> tuple[Launch, bool]:
    """Prepare a session in this process. Return its launch, and whether it has run before."""
    if name in runtime.plugins.agents:
        raise InvalidInput(f"{name} has an adapter. `launch` it, or name your agent otherwise.")
    if not re.fullmatch(r"[\w.:-]{1,100}", id_):
        raise InvalidInput("A session's id has at most 100 letters, digits and . : - _")
    earlier = next((each for each in runtime.store.sessions.find(id_) if each.id == id_), None)
    if earlier and (earlier.agent != name or earlier.launch == id_):
        raise InvalidInput(f"The id {id_!r} is taken by a session or launch of {earlier.agent}.")
    if earlier:
        options = _with_parents_limits(runtime, options, id_)
        options = replace(options, identity=options.identity or earlier.identity)
    if is_an_agents_name(name):  # it is meant, however near it is to another
        runtime.store.note_own_agent(name)
    launch = prepare_launch(runtime, name, folder, options, os.getpid())
    sessions = runtime.store.sessions
    if parent := options.parent and sessions.with_launch(storable(options.parent)):
        sessions.record_taints(id_, sessions.taints([each.id for each in parent]))
    return launch, bool(earlier)


def launch_index(
    runtime: Runtime, link: AgentLink, principal: Principal, has_tools: bool, closing: str = ""
) -> SessionIndex:
    limits = IndexLimits(runtime.settings.index_characters, link.agent.prompt_characters, 1, _size)
    return session_index(runtime.store, principal, limits, has_tools, closing=closing)


def _size(text: str) -> float:
    """Return the size of prompt text: its UTF-16 length, or its bytes / 2.5 if that is more.

    Bytes count since a caller may pass `system_prompt` in an argument: Linux limits one to 128 KiB.
    """
    return max(utf16_length(text), len(text.encode()) / 2.5)


def launch_principal(
    runtime: Runtime, agent: str, folder: Path, options: LaunchOptions
) -> Principal:
    checkout = find_checkout(folder)
    launch = options.session(agent)
    return agent_principal(runtime.settings, agent, checkout, "", launch, cwd=str(folder))


def _with_parents_limits(runtime: Runtime, options: LaunchOptions, parent: str) -> LaunchOptions:
    """Return the options with the parent's limits, since no session starts a freer one."""
    allowed = Permissions(options.access).narrowed(runtime.env.get(ACCESS_VARIABLE), "")
    deny, thread = list(options.deny), options.thread
    for session in (parent and runtime.store.sessions.with_launch(parent)) or ():
        allowed, deny = allowed.narrowed(session.access, ""), deny + session.deny.split()
        thread = thread or session.thread
    return replace(options, access=allowed.access, deny=tuple(dict.fromkeys(deny)), thread=thread)


def _brief(runtime: Runtime, agent: str, folder: Path, options: LaunchOptions) -> Brief | None:
    if not options.continues:
        return None
    read_new_turns(runtime)
    principal = launch_principal(runtime, agent, folder, options)
    return Handover(runtime.store, principal, options.continues).brief(
        runtime.settings.handoff_tokens
    )


def check_identity_and_rules(
    runtime: Runtime, agent: str, identity: str, deny: Sequence[str]
) -> None:
    """Refuse an identity or a deny rule that is not well formed."""
    if identity and not re.fullmatch(r"\w[\w.:@/ -]{0,63}", identity):
        raise InvalidInput("An identity is a name of at most 64 letters, digits and . : @ / - _")
    if identity != agent and identity in runtime.plugins.agents:
        raise InvalidInput(f"{identity} is another agent's name. Choose another identity.")
    for rule in (each for each in deny if not re.fullmatch(RULE, each)):
        raise InvalidInput(f"{rule!r} is no rule. Write one such as forget or save:user.")


def _no_memory_reason(runtime: Runtime, link: AgentLink, standalone: bool) -> str:
    name = link.agent.name
    if not runtime.store.switch.desired().allows(name):
        flag = " --standalone` turns it on and edits no config" if standalone else "` turns it on"
        return f"the switch is off. `fleet-memory on{flag}."
    states = ProfileStates(runtime.store)
    state = states.get(name, link.profile)
    if standalone and link.edits and not state.wanted_on:
        states.request(state, link.profile, True, {"standalone": True})
    # Its own memory is about to go off, which may only follow its import.
    if states.current(state).is_pending:
        Switch(runtime).run_pending()
    elif standalone and (state.blocked or (state.is_standalone and link.agent.writes_back)):
        link.importer().apply()
    state = states.current(state)
    if state.is_pending:
        return "switching it on is not finished. `fleet-memory status` says why."
    if standalone or not link.edits or (state.on_since and not state.is_standalone):
        return ""
    return f"it is not switched on. Run `fleet-memory on --agent {name}`, or use --standalone."


def _awaits_write_back(runtime: Runtime, link: AgentLink) -> bool:
    state = ProfileStates(runtime.store).get(link.agent.name, link.profile)
    return link.agent.writes_back and state.phase is Phase.WRITING_BACK


def _notes_left_behind(runtime: Runtime, link: AgentLink, folder: Path) -> list[str]:
    """Return warnings of this project's unimported notes, for an agent imported only once."""
    if link.agent.writes_back:
        return []
    root = find_checkout(folder).root
    stores = link.note_stores
    here = [n for n in stores if n.working_copy and find_checkout(n.working_copy).root == root]
    plan = Importer(runtime.store, link.agent, here).plan()
    return [item.message for item in native_write_attention(link, plan)]


def _plan(
    runtime: Runtime,
    link: AgentLink,
    folder: Path,
    options: LaunchOptions,
    session: str,
    has_memory: bool = True,
    closing: str = "",
) -> LaunchPlan:
    agent, home = link.agent, runtime.home
    wiring = link.standalone_wiring if options.standalone else link.wiring
    principal = launch_principal(runtime, agent.name, folder, options)
    wiring = replace(wiring, launch_id=session, access=options.access, has_rules=bool(options.deny))
    has_tools = bool(link.edits)
    index = launch_index(runtime, link, principal, has_tools, closing).text if has_memory else ""
    request = LaunchRequest(
        machine=runtime.machine,
        profile=link.profile,
        wiring=wiring,
        args=list(options.args),
        folder=folder,
        index=index,
        standalone=options.standalone,
        has_identity=bool(options.identity),
        must_be_known=bool(options.thread or options.continues),
        files_folder=home.launches / agent.name,
    )
    with adapter_errors(agent):
        plan = agent.launch(request)
    if request.wiring.is_limited and not plan.enforces_access:
        raise NotAllowed(
            f"{agent.title} cannot be held to {options.access} access for this one launch. "
            f"`fleet-memory config set agents.{agent.name}.access {options.access}` limits all."
        )
    limits_reading = any(rule.startswith(("read", "history")) for rule in options.deny)
    if link.edits and LAUNCH_VARIABLE not in plan.env and limits_reading:
        raise NotAllowed(
            f"{agent.title}'s hooks cannot tell one launch from another, so a rule on reading "
            f"would not hold. `fleet-memory config set agents.{agent.name}.deny` limits all."
        )
    with locked(home.lock("launch"), runtime.store.timeout):
        if not home.launcher.exists():
            write_launcher(home, runtime.plugins.dialects)
        _drop_old_prompts(runtime)
        for relative, text in plan.files.items():
            if files.read_if_present(request.files_folder / relative) != text.encode():
                files.write_atomically(request.files_folder / relative, text.encode())
    return plan


def _drop_old_prompts(runtime: Runtime) -> None:
    for file in runtime.home.launches.glob("*/prompts/*.txt"):
        found = runtime.store.sessions.find(file.stem)
        is_new = clock.is_recent(file.stat().st_mtime, clock.HOUR)  # its session is yet to start
        if not (is_new or any(not session.ended for session in found)):
            file.unlink()
