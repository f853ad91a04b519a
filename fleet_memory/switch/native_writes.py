"""Notices about notes that an agent writes to its own memory while the switch is on."""

from __future__ import annotations

from collections.abc import Iterator

from fleet_memory.core.attention import Attention
from fleet_memory.core.text import counted
from fleet_memory.runtime import Runtime
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.notices import notice_key, notify
from fleet_memory.switch.profiles import Phase, ProfileStates
from fleet_memory.transfer.plan import ItemStatus, Plan


def native_write_attention(link: AgentLink, plan: Plan) -> Iterator[Attention]:
    if waiting := sum(plan.counts()[status] for status in (ItemStatus.NEW, ItemStatus.UPDATE)):
        yield Attention(
            "native_write",
            f"{link.agent.title} has {counted(waiting, 'note')} of its own that fleet-memory "
            f"lacks. `fleet-memory import {link.agent.name}` brings in what is new.",
        )


def report_native_writes(runtime: Runtime) -> None:
    """Notify the user of notes that an agent wrote itself: once per profile, until imported."""
    for state in ProfileStates(runtime.store).all():
        # Sessions older than `on` are expected to write, and their notes will be imported.
        if state.phase is Phase.ON and not (state.late_import or state.is_standalone):
            link = link_of(runtime, state)
            found = list(native_write_attention(link, link.importer().plan()))
            topic = f"native:{state.owner}"
            was_told = runtime.store.get(notice_key(topic))
            if not (found and was_told):
                notify(runtime, topic, found)
