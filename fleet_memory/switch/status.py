"""Where the switch stands, and what needs the user. Worked out afresh, so it is never stale."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet_memory.core import clock
from fleet_memory.core.attention import Attention
from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.memory import Scope
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.store.health import store_attention
from fleet_memory.store.records import Revision
from fleet_memory.store.switch_state import read_wish
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.preview import blocked_attention, links_to_switch_on
from fleet_memory.switch.profiles import Phase, ProfileState, ProfileStates
from fleet_memory.transfer.export_plan import ExportOptions
from fleet_memory.transfer.plan import Status as ItemStatus


@dataclass(frozen=True)
class AgentStatus:
    agent: str
    title: str
    root: Path
    phase: Phase
    last_result: dict[str, Any]


@dataclass(frozen=True)
class Status:
    phase: Phase
    attention: list[Attention]
    memories: int
    projects: int
    last_change: Revision | None
    agents: list[AgentStatus]

    def to_json(self) -> dict[str, Any]:
        last = self.last_change
        return {
            "phase": str(self.phase),
            "attention": [item._asdict() for item in self.attention],
            "memories": self.memories,
            "projects": self.projects,
            "last_change": last
            and {
                "at": clock.iso(last.at),
                "action": last.action,
                "name": last.content.name,
                "agent": last.author.agent,
            },
            "agents": [vars(agent) | {"root": str(agent.root)} for agent in self.agents],
        }


def overall_phase(runtime: Runtime) -> Phase:
    phases = {state.phase for state in ProfileStates(runtime.store.db).all()}
    for busy in (Phase.WRITING_BACK, Phase.IMPORTING):
        if busy in phases:
            return busy
    return Phase.ON if read_wish(runtime.store.db).on else Phase.OFF


def current_status(runtime: Runtime) -> Status:
    states = ProfileStates(runtime.store.db)
    links, attention = links_to_switch_on(runtime, ())
    installed = (states.get(link.agent.name, link.profile) for link in links)
    attention += runtime.attention + store_attention(runtime.store)
    agents = []
    for state in {state.owner: state for state in (*installed, *states.all())}.values():
        link = link_of(runtime, state)
        title, root = link.agent.title, state.profile.root
        agents.append(AgentStatus(state.agent, title, root, state.phase, state.last_result))
        try:
            attention += _profile_attention(link, state)
        except (FleetMemoryError, OSError) as error:
            attention.append(Attention("config", f"{title}: {describe(error)}"))
    counts = runtime.store.records.counts()
    return Status(
        phase=overall_phase(runtime),
        attention=list(dict.fromkeys(attention)),
        memories=sum(counts.values()),
        projects=sum(place.scope is Scope.PROJECT for place in counts),
        last_change=next(iter(runtime.store.records.latest_revisions(1)), None),
        agents=agents,
    )


def _profile_attention(link: AgentLink, state: ProfileState) -> Iterator[Attention]:
    if state.blocked:
        yield blocked_attention(link.agent.title, state.wanted_on, state.blocked)
    if state.error:
        yield _failure(link, state)
    if state.phase is Phase.ON:
        yield from _while_on(link, state)
    elif state.done and not (state.is_pending or state.wanted_on):
        left = link.plan_write_back(ExportOptions()).left_for_user()
        yield from (item for item in left if item.kind == ItemStatus.CONFLICT)


def _while_on(link: AgentLink, state: ProfileState) -> Iterator[Attention]:
    title = link.agent.title
    plan = link.importer().plan()
    yield from (item for item in plan.left_for_user() if item.kind != "memory_folder")
    if waiting := sum(plan.counts()[status] for status in (ItemStatus.NEW, ItemStatus.UPDATE)):
        yield Attention(
            "native_write",
            f"{title} has {counted(waiting, 'note')} of its own, new or changed since the import. "
            f"`fleet-memory import {state.agent}` brings them in.",
        )
    yield from link.problems()
    for change in () if state.blocked else link.preview_edits():
        yield Attention(
            "drift", f"Our entries in {change.path} have changed. `fleet-memory on` mends them."
        )


def _failure(link: AgentLink, state: ProfileState) -> Attention:
    title, wait = link.agent.title, max(state.retry_at - clock.now(), 0)
    retry = f"It is tried again in {wait:.0f} s; `fleet-memory retry` tries now."
    if state.wanted_on:
        return Attention("import_failed", f"Switching {title} on failed: {state.error}. {retry}")
    if state.is_pending:
        message = (
            f"Switching {title} off failed, so its own memory stays off: {state.error}. {retry} "
            "`fleet-memory off --force` gives it its memory back regardless."
        )
        return Attention("write_back_failed", message)
    return Attention("write_back_owed", f"{title} is owed a write-back: {state.error}. {retry}")
