"""Notifying the user once of items left for them, and of notes that an agent wrote itself."""

from collections.abc import Iterable, Iterator

from fleet_memory.adapters.specs import Notice
from fleet_memory.core.errors import Attention
from fleet_memory.core.ids import digest
from fleet_memory.core.text import counted
from fleet_memory.platform.desktop import show_notification
from fleet_memory.runtime import Runtime
from fleet_memory.store.meta import Key
from fleet_memory.switch.agent_link import AgentLink, link_of
from fleet_memory.switch.profiles import Phase, ProfileStates
from fleet_memory.transfer.plan import ItemStatus, Plan


def _notice_key(topic: str) -> Key[list[str]]:
    return Key(f"notice:{topic}", [])


def notify(runtime: Runtime, topic: str, attention: Iterable[Attention]) -> None:
    """Notify the user of these items, unless the last notice on this topic covered them all."""
    items = [item for item in dict.fromkeys(attention) if item.kind != "memory_folder"]
    hashes = sorted(digest(item.message)[:16] for item in items)
    told = set(runtime.store.get(_notice_key(topic)))
    runtime.store.put(_notice_key(topic), hashes)
    if told.issuperset(hashes):
        return
    message = f"{counted(len(items), 'item')} left for you. Run `fleet-memory status`."
    runtime.plugins.announce(Notice(message, items))
    if runtime.settings.desktop_notices:
        show_notification(message, runtime.env)


def native_write_attention(link: AgentLink, plan: Plan) -> Iterator[Attention]:
    if waiting := sum(plan.counts()[status] for status in (ItemStatus.NEW, ItemStatus.UPDATE)):
        title, notes = link.agent.title, counted(waiting, "note")
        message = f"{title} has {notes} of its own that fleet-memory lacks."
        step = f"`fleet-memory import {link.agent.name}` brings in what is new."
        yield Attention("native_write", f"{message} {step}")


def report_native_writes(runtime: Runtime) -> None:
    """Notify the user of notes that an agent wrote itself: once per profile, until imported."""
    for state in ProfileStates(runtime.store).all():
        # Sessions older than `on` are expected to write, and their notes will be imported.
        if state.phase is Phase.ON and not (state.late_import or state.is_standalone):
            link = link_of(runtime, state)
            found = list(native_write_attention(link, link.importer().plan()))
            topic = f"native:{state.owner}"
            was_told = runtime.store.get(_notice_key(topic))
            if not (found and was_told):
                notify(runtime, topic, found)
