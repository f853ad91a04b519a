"""What each hook event does."""

import contextlib
import sqlite3
from collections.abc import Callable

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.hook_events import HookEvent
from fleet_memory.core.memory import DEFAULT_MODEL
from fleet_memory.core.records import ActivityKind, ProposalKind, Session, State
from fleet_memory.core.text import storable
from fleet_memory.platform.worker import wake_worker
from fleet_memory.policy.view import View
from fleet_memory.store import meta
from fleet_memory.store.captures import UNTOLD
from fleet_memory.store.sessions import UNNAMED


def session_start(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.handover import limit_notice
    from fleet_memory.app.hooks.index import give_start_text
    from fleet_memory.app.hooks.learning_notice import learning_notice
    from fleet_memory.app.hooks.team_notice import team_notice

    with contextlib.suppress(sqlite3.Error):  # the index matters more than the record
        _record_start(call)
    source, replies, reply = call.field("source"), call.dialect.replies, Reply()
    if source == "resume" and call.activity.is_in_a_turn():  # that turn was cut off
        call.activity.record(ActivityKind.TURN_END)
    if call.is_first_to_answer(f"start {source}"):
        if source in ("compact", "clear"):
            compaction(call)
        elif source in ("resume", "fork"):
            call.activity.record(ActivityKind.RESUMED)
        captured = _captured_notice(call)
        # A resumed session still has its index, and a second one would only disagree with it.
        has_it = call.activity.has_index() or call.activity.rules_given()
        is_due = source != "resume" or replies.forgets_start_text or not has_it
        if is_due and not call.has_index_by_server:  # else the first prompt sees to it
            reply = give_start_text(call, source)
        stopped = limit_notice(call, "".join((reply.context, *reply.more)))
        reply = _with_company(call, source, reply)
        tellers = (_held_notice, learning_notice, team_notice, _model_notice, _upgrade)
        others = (each(call) for each in tellers)
        notices = () if source == "compact" else (reply.notice, stopped, captured, *others)
        reply = reply._replace(notice=" ".join(filter(None, notices)))
    with contextlib.suppress(OSError):
        wake_worker(call.store.home, call.env)
    if reply.notice and not replies.shows_notices:
        text = f"{reply.context}\nTell the user: {reply.notice}".lstrip()
        return Reply(text, more=reply.more)
    return reply


def subagent_start(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.index import give_index

    if not call.is_first_to_answer(f"subagent {call.field('subagent_id')}"):
        return Reply()
    activity = call.store.activity(f"{call.session}/subagents")
    return give_index(call, activity, "subagent_characters")._replace(notice="")


def prompt(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.prompts import prompt_submit

    is_skipped = call.dialect.replies.skips_empty_prompts and not call.field("prompt")
    return Reply() if is_skipped or _is_a_subagents(call) else prompt_submit(call)


def tool_start(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.tool_calls import before_tool

    return before_tool(call)


def tool_end(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.tool_calls import after_tool

    return after_tool(call)


def subagent_stop(call: HookCall) -> Reply:
    return Reply(notice=_save_reported_notes(call))


def turn_end(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.turn_notice import turn_notice

    if _is_a_subagents(call):
        return Reply()
    if call.session:
        call.activity.record(ActivityKind.TURN_END)
    refusals = _save_reported_notes(call)  # a subagent can also run as a session of its own
    tells = call.dialect.replies.shows_notices
    captured = call.settle_captures(own=True, tells=tells)
    if not tells:
        return Reply()
    return Reply(notice=" ".join(filter(None, (turn_notice(call), captured, refusals))))


def compaction(call: HookCall) -> Reply:
    call.callers_activity.record(ActivityKind.COMPACTION)
    return Reply()


def session_end(call: HookCall) -> Reply:
    if call.session:
        with contextlib.suppress(sqlite3.Error):  # the worker will notice that its process is gone
            call.store.sessions.end(call.session)
        call.settle_captures(own=True, tells=False)
    return Reply()


def _is_a_subagents(call: HookCall) -> bool:
    """Return whether a prompt or a turn is a subagent's, which some agents report as the user's."""
    return call.dialect.reports_subagents and bool(call.field("subagent_id"))


def _record_start(call: HookCall) -> None:
    launch = call.launch or Session("", call.agent)
    earlier, checkout = call.store.sessions.get(call.session, call.agent), call.principal.checkout
    session = launch._replace(
        id=call.session or UNNAMED,
        pid=call.pid,
        is_headless=call.is_headless,
        folder=storable(call.folder),
        transcript=storable(call.field("transcript")),
        is_fork=call.field("source") == "fork" or bool(earlier and earlier.is_fork),
        ended=None,
        branch=checkout.branch if checkout else "",
        continues=earlier.continues if earlier else "",
        worktree=call.worktree_on_record(checkout),
    )
    call.store.sessions.start(session)
    if call.dialect.is_ours:
        call.store.note_own_agent(call.agent)
    if call.run_by:
        call.activity.record(ActivityKind.RUN_BY, call.run_by)
    if checkout:
        call.store.projects.observe(checkout)


def _with_company(call: HookCall, source: str, reply: Reply) -> Reply:
    """Add the lines on other live sessions to a start text, or leave them to the first prompt."""
    if not (others := call.store.sessions.with_others(call.session, call.agent)[1]):
        return reply
    from fleet_memory.app.hooks.company import Company

    *before, last = (reply.context, *reply.more)
    room = call.text_cap - call.text_size(last)
    with contextlib.suppress(*FAILURES):  # the index matters more
        news = Company(call._replace(others=others)).at_start(source, room)
        last = "\n".join(filter(None, (last, news)))
    first, *more = (*before, last)
    return reply._replace(context=first, more=tuple(more))


def _captured_notice(call: HookCall) -> str:
    """Settle what unfinished turns have left, which this session may need, and tell of it."""
    call.settle_captures(own=False, tells=False)
    untold = call.store.activity(UNTOLD)
    ids = [id_ for event in untold.unannounced() for id_ in event.memory_ids]
    view = View(call.store, call.principal)
    live = (r.memory for r in map(call.store.records.get, ids) if r and r.state is State.LIVE)
    kept = [memory for memory in live if view.may_see(memory)]
    if not kept:
        return ""
    from fleet_memory.capture.settling import kept_line

    untold.record(ActivityKind.NOTICE)
    return " ".join(map(kept_line, kept[:3]))


def _save_reported_notes(call: HookCall) -> str:
    """Save the notes in a subagent's final report; return a notice if one was refused."""
    report = call.field("answer")
    if "</remember>" not in report or not (subagent := call.subagent) or not subagent.scope:
        return ""
    from fleet_memory.app.hooks.reported_notes import save_reported_notes

    occasion = f"report {call.field('subagent_id') or call.field('prompt_id')}"
    return save_reported_notes(call, subagent, report) if call.is_first_to_answer(occasion) else ""


def _upgrade(call: HookCall) -> str:
    if not call.store.switch.may_have_unsafe_commands():
        return ""
    from fleet_memory.app.lifecycle import finish_upgrade_in

    return finish_upgrade_in(call.store, call.env)


def _model_notice(call: HookCall) -> str:
    known = call.store.get(meta.EMBEDDING)
    if "stand_in" not in known and known.get("name", DEFAULT_MODEL) == DEFAULT_MODEL:
        return ""
    from fleet_memory.recall.embedding_status import model_change_notice

    return model_change_notice(call.store, call.env)


def _held_notice(call: HookCall) -> str:
    """Return a notice of the held changes, if any was not yet shown to a person at a turn's end."""
    if not call.store.proposals.count_waiting() or call.principal.permissions.refusal("read"):
        return ""
    from fleet_memory.store.health import held_notice

    waiting = call.store.proposals
    return held_notice(waiting.count(ProposalKind.HELD)) if waiting.has_unannounced() else ""


HANDLERS: dict[HookEvent, Callable[[HookCall], Reply]] = {
    HookEvent.SESSION_START: session_start,
    HookEvent.SUBAGENT_START: subagent_start,
    HookEvent.PROMPT: prompt,
    HookEvent.BEFORE_TOOL: tool_start,
    HookEvent.AFTER_TOOL: tool_end,
    HookEvent.SUBAGENT_END: subagent_stop,
    HookEvent.TURN_END: turn_end,
    HookEvent.COMPACTION: compaction,
    HookEvent.SESSION_END: session_end,
}
FOR_THE_USER_ONLY = (HookEvent.SUBAGENT_END, HookEvent.TURN_END)
"""Events whose replies are for the user only: text for the model would start another turn."""
