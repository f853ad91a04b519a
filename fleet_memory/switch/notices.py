"""Sending the user one notice of items that need attention, whichever process found them."""

from __future__ import annotations

from collections.abc import Iterable

from fleet_memory.adapters.specs import Notice
from fleet_memory.core.attention import Attention
from fleet_memory.core.ids import digest
from fleet_memory.core.text import counted
from fleet_memory.platform.desktop import show_notification
from fleet_memory.runtime import Runtime
from fleet_memory.store.meta import Key


def notice_key(topic: str) -> Key[list[str]]:
    return Key(f"notice:{topic}", [])


def notify(runtime: Runtime, topic: str, attention: Iterable[Attention]) -> None:
    """Notify the user of these items, unless the last notice on this topic covered them all."""
    items = [item for item in dict.fromkeys(attention) if item.kind != "memory_folder"]
    hashes = sorted(digest(item.message)[:16] for item in items)
    told = set(runtime.store.get(notice_key(topic)))
    runtime.store.put(notice_key(topic), hashes)
    if told.issuperset(hashes):
        return
    message = f"{counted(len(items), 'item')} left for you. Run `fleet-memory status`."
    runtime.plugins.announce(Notice(message, items))
    if runtime.settings.desktop_notices:
        show_notification(message, runtime.env)
