"""The switch's state and what needs attention, computed on each call so it is never stale."""

import contextlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fleet_memory.app.benefit import Benefit, count_benefit
from fleet_memory.app.health import AgentHealth, Health, health_of, store_faults
from fleet_memory.app.lint import lost_reference_notices
from fleet_memory.app.memories import closed_projects
from fleet_memory.app.promotion import promotion_attention
from fleet_memory.app.review import counts_for_status, store_problems
from fleet_memory.app.team_binding import binding_attention
from fleet_memory.capture import transcript_tail
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES, Attention, FleetMemoryError, describe
from fleet_memory.core.memory import Scope
from fleet_memory.core.permissions import Access
from fleet_memory.core.records import Revision, RunRecord, Session
from fleet_memory.instructions.sharing import Sharing
from fleet_memory.llm.model_run import pause_message
from fleet_memory.platform.processes import is_running
from fleet_memory.recall.embedding_status import download_attention, search_state
from fleet_memory.recall.model_state import model_state
from fleet_memory.runtime import Runtime
from fleet_memory.store import meta
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.diagnostics import left_for_user
from fleet_memory.switch.preview import links_to_switch_on, out_of_reach
from fleet_memory.switch.profiles import Phase, ProfileState, ProfileStates
from fleet_memory.switch.repair import unfound_projects
from fleet_memory.switch.session_starts import SessionStart, session_starts
from fleet_memory.switch.shared_rules import RuleGain, rule_gains
from fleet_memory.sync.status import SyncStatus, held_attention, sync_status
from fleet_memory.worker.jobs import BACKUPS, JOBS, JobResult, recent_work


@dataclass(frozen=True)
class AgentStatus:
    agent: str
    title: str
    root: Path
    phase: Phase
    standalone: bool
    progress: list[int]
    """The items done and their total, during a transfer."""
    last_result: dict[str, Any]
    hook_last_ran: float | None
    older_sessions: int
    access: str
    """The agent's access limit in the settings."""
    allowed: str
    """The access in effect now: `access`, or none while the agent is switched off."""
    deny: list[str]
    guard: str
    """`guarded`, or `unguarded` if we cannot tell what the agent's sessions have read."""
    last_session: float | None = None
    lacks: Sequence[str] = ()
    """What the agent cannot do that others can."""
    version: str = ""
    condition: str = ""
    """`working`, `faulty`, `untried`, `switching`, `barred`, `absent` or `off`."""
    last_given: float | None = None
    hook_trust: str | None = None
    """`trusted`, `new` or `changed`, for an agent that is on and asks before it runs hooks."""


@dataclass(frozen=True)
class Status:
    phase: Phase
    attention: list[Attention]
    memories: int
    projects: int
    last_change: Revision | None
    agents: list[AgentStatus]
    search: str
    limited_launches: list[Session]
    last_model_run: RunRecord | None
    queued_work: dict[str, int]
    recent_work: dict[str, JobResult]
    sync: SyncStatus
    teams: list[SyncStatus]
    review: dict[str, int | None]
    """How many items of each kind wait in Review."""
    health: Health
    benefit: Benefit
    starts: Sequence[SessionStart] = ()
    summaries: str = "off"
    """`on`, `off`, or `no_model` if only a text model is lacking."""
    has_history_to_learn: bool = False
    rules: Sequence[RuleGain] = ()

    def to_json(self) -> dict[str, Any]:
        last, run = self.last_change, self.last_model_run
        plain = ("memories", "projects", "review", "search", "summaries", "queued_work")
        return {name: getattr(self, name) for name in plain} | {
            "phase": str(self.phase),
            "condition": str(self.health.condition),
            "benefit": self.benefit.to_json(),
            "history_to_learn": self.has_history_to_learn,
            "attention": [item._asdict() for item in self.attention],
            "limited_launches": [
                {"session": each.id, "agent": each.agent, "access": each.access}
                for each in self.limited_launches
            ],
            "sync": self.sync.to_json(),
            "teams": [team.to_json() for team in self.teams],
            "session_starts": [start.to_json() for start in self.starts],
            "shared_rules": [gain.to_json() for gain in self.rules],
            "recent_work": {
                name: {"at": clock.iso(done.at), "outcome": done.outcome, "failed": done.failed}
                for name, done in self.recent_work.items()
            },
            "last_model_run": run and run._asdict() | {"at": clock.iso(run.at)},
            "last_change": last
            and {
                "at": clock.iso(last.at),
                "action": last.action,
                "name": last.content.name,
                "agent": last.author.agent,
            },
            "agents": [
                asdict(agent)
                | {"root": str(agent.root)}
                | {"hook_last_ran": agent.hook_last_ran and clock.iso(agent.hook_last_ran)}
                | {"last_session": agent.last_session and clock.iso(agent.last_session)}
                | {"last_given": agent.last_given and clock.iso(agent.last_given)}
                for agent in self.agents
            ],
        }


def overall_phase(runtime: Runtime) -> Phase:
    phases = {state.phase for state in ProfileStates(runtime.store).all()}
    if runtime.store.get(meta.UNDISCOVERED):
        phases.add(Phase.IMPORTING)
    for busy in (Phase.WRITING_BACK, Phase.IMPORTING):
        if busy in phases:
            return busy
    return Phase.ON if is_switched_on(runtime) else Phase.OFF


def is_switched_on(runtime: Runtime) -> bool:
    """Return what the user last asked for, which the phase may not have reached yet."""
    return runtime.store.switch.desired().on


def store_totals(runtime: Runtime) -> dict[str, Any]:
    """Return the fields of `Status` that are quick to count in any store."""
    counts = runtime.store.records.counts()
    latest = runtime.store.records.latest_revisions(1, without=closed_projects(runtime))
    return {
        "memories": sum(counts.values()),
        "projects": sum(scope_ref.scope is Scope.PROJECT for scope_ref in counts),
        "last_change": next(iter(latest), None),
    }


def current_status(runtime: Runtime, just_switched: bool = False) -> Status:
    """Return the current status.

    Notices of memories that `off` left out of an agent's reach are included only if
    `just_switched`, or if that `off` ran in the background.
    """
    states = ProfileStates(runtime.store)
    links, attention = links_to_switch_on(runtime, ())
    installed = [states.get(link.agent.name, link.profile) for link in links]
    attention += [*runtime.attention, *store_problems(runtime)]
    attention += [*unfound_projects(runtime), *promotion_attention(runtime)]
    attention += binding_attention(runtime)
    if model_state(runtime.store, runtime.env).awaited:
        attention += download_attention(runtime.store, runtime.env)
    if (backups := recent_work(runtime).get(BACKUPS.name)) and backups.failed:
        attention.append(Attention("backups", f"The last backup failed: {backups.outcome}"))
    if runtime.store.get(meta.UNDISCOVERED):
        attention.append(out_of_reach(runtime.machine.home))
    if paused := pause_message(runtime.store.model_runs.pause_of(runtime.settings.model)):
        attention.append(Attention("model_paused", paused))
    if runtime.settings.tidy_up and not runtime.settings.model:
        message = "Tidy-up is on, but no model is set. `fleet-memory model show --help` says how."
        attention.append(Attention("model", message))
    sync = sync_status(runtime.store)
    teams = [sync_status(runtime.store, team.id) for team in runtime.store.teams.all()]
    attention += [item for each in (sync, *teams) for item in each.attention()]
    attention += held_attention(runtime.store)
    for reason in transcript_tail.failures(runtime)[:3]:
        step = "Once that is mended, `fleet-memory conversations sync` reads it."
        attention.append(Attention("conversations", f"A transcript was not read. {reason}. {step}"))
    queued, has_history = {}, False
    try:
        if runtime.store.get(meta.HISTORY_OFFER) != "answered":
            has_history = runtime.store.archive().failures.has_unread_history()
        jobs = (job for job in JOBS if job is not BACKUPS)  # nobody waits for one
        queued = {job.name: count for job in jobs if (count := int(job.queued(runtime, True)))}
        for source in runtime.store.archive().documents.sources():
            if source.error and source.every > 0:
                message = f"{source.name} was not synced. {source.error}"
                attention.append(Attention("documents", message))
    except FAILURES as error:
        attention.append(Attention("archive", describe(error)))
    # Read together, so that a transfer ending meanwhile cannot make the parts disagree.
    phase = overall_phase(runtime)
    known = {state.owner: state for state in (*installed, *states.all())}
    agents, hooked, health = [], [], Health([], store_faults(attention))
    for state in known.values():
        link = link_of(runtime, state)
        older = link.older_sessions(state.on_since) if state.phase is Phase.ON else 0
        health.agents.append(own := health_of(runtime, link, state))
        agents.append(_agent_status(runtime, link, state, own, 0 if state.is_standalone else older))
        if state.phase is Phase.OFF and (just_switched or state.options.get("background")):
            attention += map(Attention._make, [] if state.wanted_on else state.stranded)
        try:
            attention += left_for_user(runtime, link, state, agents[-1].older_sessions)
            is_readable = not any(fault.kind == "config" for fault in own.faults)
            hooked += [link] if state.phase is Phase.ON and is_readable and link.edits else []
        except (FleetMemoryError, OSError) as error:
            attention.append(Attention("config", f"{link.agent.title}: {describe(error)}"))
    attention += lost_reference_notices(runtime)
    starts = session_starts(runtime, hooked)
    attention += (item for start in starts for item in start.attention())
    readers = [link.agent for link in hooked if link.has_hooks]
    rules = rule_gains(runtime, Sharing.saved(runtime.store), readers)
    attention += (item for gain in rules for item in gain.attention())
    limited = runtime.store.sessions.limited_launches()
    summaries = "on" if runtime.settings.model else "no_model"
    return Status(
        phase=phase,
        attention=list(dict.fromkeys([*health.faults, *attention])),
        health=health,
        benefit=count_benefit(runtime),
        **store_totals(runtime),
        agents=agents,
        search=search_state(runtime.store, runtime.env),
        limited_launches=[s for s in limited if is_running(s.pid or 0, s.process_start)],
        queued_work=queued,
        recent_work=recent_work(runtime),
        sync=sync,
        teams=teams,
        review=counts_for_status(runtime),
        starts=starts,
        rules=rules,
        has_history_to_learn=has_history,
        summaries=summaries if runtime.settings.remember_conversations else "off",
        last_model_run=next(iter(runtime.store.model_runs.latest(1)), None),
    )


def _agent_status(
    runtime: Runtime, link: AgentLink, state: ProfileState, health: AgentHealth, older_sessions: int
) -> AgentStatus:
    limit = runtime.store.settings().permissions(state.agent)
    is_on = runtime.store.switch.desired().allows(state.agent)
    is_guarded = link.agent.is_guarded or link.agent.chat_key_variable  # a chat has only our tools
    hook_trust = None
    if state.phase is Phase.ON and not (state.is_standalone or state.is_out_of_reach):
        with contextlib.suppress(FleetMemoryError, OSError):  # its health has the reason
            hook_trust = link.hook_trust()
    return AgentStatus(
        hook_trust=hook_trust,
        access=limit.access,
        allowed=limit.access if is_on else Access.NONE,
        deny=list(limit.rules),
        guard="guarded" if is_guarded else "unguarded",
        agent=state.agent,
        title=link.agent.title,
        root=state.profile.root,
        phase=state.phase,
        standalone=state.wanted_on and state.is_standalone,
        progress=state.progress if state.is_pending else [],
        last_result=state.last_result,
        hook_last_ran=runtime.store.sessions.last_hook_run(state.agent),
        older_sessions=older_sessions,
        lacks=list(link.agent.lacks),
        version=link.version,
        last_session=runtime.store.sessions.last_start(state.agent),
        condition=str(health.condition),
        last_given=health.last_given,
    )
