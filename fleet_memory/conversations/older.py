"""Conversations from before logging began, which come in only when the user asks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from fleet_memory.conversations.following import Cursor, Found, found_in, read_on
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.locks import holding
from fleet_memory.host.manager import blaming
from fleet_memory.runtime import Runtime


def older_transcripts(runtime: Runtime, agents: Sequence[str] = ()) -> tuple[list[Found], int]:
    """Those with a part that was never read, and the count of those past the retention limit."""
    if not runtime.settings.log_conversations:
        raise InvalidInput("Logging is off. `fleet-memory config set log_conversations true`.")
    chosen = list(map(runtime.plugins.agent, agents)) or list(runtime.plugins.agents.values())
    profiles: list[str] = []
    for agent in chosen:
        known = runtime.store.db.column("SELECT root FROM profiles WHERE agent = ?", (agent.name,))
        with blaming(agent):
            here = str(agent.profile(runtime.machine).root)
        profiles += (f"{agent.name}:{root}" for root in dict.fromkeys([here, *known]))
    found = [
        each
        for profile in profiles
        for each in found_in(runtime, profile)
        if each.size and (not each.cursor or each.cursor.has_gap or each.cursor.size != each.size)
    ]
    days = runtime.settings.conversation_days
    recent = [f for f in found if not days or f.modified > clock.now() - days * clock.DAY]
    return sorted(recent, key=lambda each: each.modified), len(found) - len(recent)


def bring_in(
    runtime: Runtime, files: Sequence[Found], summarise: bool, progress: Callable[[int, int], None]
) -> int:
    """Gives the number of conversations that gained something. `progress` may raise to stop."""
    gained = 0
    for done, found in enumerate(files):
        is_whole = found.cursor and not found.cursor.has_gap
        kinds = ["asked"] if summarise else [] if is_whole else ["older"]
        with holding(runtime.home.lock("conversations"), -1):
            unread = found if is_whole else found._replace(cursor=Cursor())
            gained += bool(read_on(runtime, unread, kinds, partial(progress, done, len(files))))
        progress(done + 1, len(files))
    return gained
