"""What the hook before a tool call tells: that outside content will be read, or who calls us."""

from __future__ import annotations

from fleet_memory.app.hooks.call import HookCall
from fleet_memory.core.records import Session
from fleet_memory.store.taints import record_taints

_TIMEOUT = 5.0
_MAY_READ_OUTSIDE = ("run", "inlined", "fetch", "server", "subagent")


def note_call(hook: HookCall) -> None:
    store, (kind, field) = hook.store, hook.dialect.tool(hook.tool)
    if kind != "own" and kind not in _MAY_READ_OUTSIDE:
        return
    store.set_timeout(_TIMEOUT)  # a lost record would let a change through unchecked
    if kind == "own":
        store.sessions.announce_call(Session(hook.session, hook.agent), field, hook.tool_input)
        return
    from fleet_memory.adapters.transcripts import tool_events
    from fleet_memory.policy.transcript_scanner import readings_of
    from fleet_memory.policy.trust import storable_form

    events = tool_events(hook.dialect, "", hook.tool, dict(hook.tool_input))
    readings = [each for event in events for each in readings_of(event)]
    checkout = hook.principal.checkout if readings else None
    record_taints(store.db, hook.session, (storable_form(each, checkout) for each in readings))
