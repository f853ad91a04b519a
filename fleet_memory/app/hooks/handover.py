"""Giving a prompt the brief that it asks for, and telling of work that a usage limit stopped."""

import contextlib

from fleet_memory.app.hooks.call import WRITE_TIMEOUT, HookCall, Reply
from fleet_memory.core import clock
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import tokens_in

_LEAST_TOKENS = 200


def asked_brief(call: HookCall, prompt: str, room: int) -> Reply:
    """Return the brief that its launch or this prompt asks for, unless it has had that one."""
    from fleet_memory.capture.intents import takeover_in  # a start hook does without

    store, launch, activity = call.store, call.launch, call.activity
    events = activity.events() if launch and launch.continues else []
    given = [id_ for e in events if e.kind is ActivityKind.HANDOFF for id_ in e.memory_ids]
    wanted, agent = launch.continues if launch and launch.continues not in given else "", ""
    if not wanted:
        named = takeover_in(prompt, store.agent_names())
        if named is None or not (named or _is_fresh(call)):
            return Reply()
        agent = named
    from fleet_memory.capture.brief import Handover, StillRunning, give_brief

    store.set_timeout(WRITE_TIMEOUT)
    try:
        handover = Handover(store, call.principal, wanted, agent, True, may_be_running=bool(agent))
        if activity.latest(ActivityKind.HANDOFF) == [handover.conversation.id]:
            return Reply()
        brief = handover.brief(tokens := store.settings().handoff_tokens)
        while (size := call.text_size(brief.text)) > room and tokens > _LEAST_TOKENS:
            tokens = max(min(tokens, tokens_in(brief.text)) * room // size - 10, _LEAST_TOKENS)
            brief = handover.brief(tokens, is_cut_short=True)
        return Reply(give_brief(store, call.principal, brief))
    except StillRunning as error:
        return Reply(notice=f"fleet-memory: {error}")
    except FAILURES:  # the agent can still ask, and is then told why not
        return Reply()


def _is_fresh(call: HookCall) -> bool:
    """Return whether a session has no work of its own that "go on" could mean."""
    is_resumed = any(each.kind is ActivityKind.RESUMED for each in call.activity.events())
    return call.activity.is_first_turn() and not is_resumed


def limit_notice(call: HookCall, start_text: str) -> str:
    """Return a line for the user, if the last work here stopped at a usage limit."""
    from fleet_memory.capture.recent_work import AT_A_LIMIT, stopped_work

    if AT_A_LIMIT not in start_text and not call.has_index_by_server:  # spares a second reading
        return ""
    if call.field("source") in ("resume", "fork") or (call.launch and call.launch.continues):
        return ""
    with contextlib.suppress(*FAILURES):
        if (work := stopped_work(call.store, call.principal)) and call.is_attended:
            return (
                f"{work.agent}'s work here stopped at a usage limit {clock.age(work.updated)}. "
                f'To take it over, say "carry on where {work.agent} stopped", or run '
                f"`fleet-memory run {call.agent} --continue-from {work.id}`."
            )
    return ""
