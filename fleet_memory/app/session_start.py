"""What follows the index at the start of a session, and the start text as a server gives it."""

import contextlib
from collections.abc import Mapping

from fleet_memory.core.errors import FAILURES
from fleet_memory.core.records import ActivityKind, Session
from fleet_memory.platform.processes import our_starter
from fleet_memory.recall.session_index import IndexLimits, session_index
from fleet_memory.store.activity import BY_HOOK, BY_SERVER, server_key
from fleet_memory.store.principal import Principal
from fleet_memory.store.store import Store


def closing_lines(store: Store, principal: Principal, launch: Session | None, is_new: bool) -> str:
    """Return the lines on a session's thread, or for a new one those on recent work."""
    if principal.shares_a_thread:
        from fleet_memory.recall.threads import thread_lines

        return thread_lines(store, principal)
    if is_new and not (launch and launch.continues):
        from fleet_memory.capture.recent_work import recent_work_lines

        with contextlib.suppress(*FAILURES):  # the index matters more, and `status` tells of damage
            return recent_work_lines(store, principal)
    return ""


def start_text(
    store: Store, env: Mapping[str, str], principal: Principal, launch: Session | None
) -> str:
    """Return the instruction note and the index, for an agent that takes them from the server."""
    from fleet_memory.adapters.wiring import instruction_note
    from fleet_memory.instructions.giving import Giving

    agent = our_starter()
    served, session = store.activity(server_key(agent)), store.sessions.of_process(agent)
    served.clear()
    events = store.activity(session.id).events() if session else []
    if session and any(e.at >= session.started and e.memory_ids == [BY_HOOK] for e in events):
        return ""  # a prompt came before us, and its hook stood in
    if store.captures.pending():  # its start hook may come later
        from fleet_memory.capture.settling import settle

        settle(store, env, lambda _: True, tells=False)
    if principal.shares_a_thread:
        from fleet_memory.recall.threads import mark_caught_up

        mark_caught_up(store, served)
    limits = IndexLimits(store.settings().index_characters)
    closing = closing_lines(store, principal, launch, True)
    index = session_index(store, principal, limits, closing=closing)
    index.record(served)
    served.record(ActivityKind.START_TEXT, [BY_SERVER])
    giving = Giving(store, env, principal.agent, principal)
    rules = giving.at_start(served, store.settings().rule_characters)
    return "\n".join(filter(None, (instruction_note(), index.text, *rules))).strip()
