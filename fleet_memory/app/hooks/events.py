"""What each hook event does."""

import contextlib
import sqlite3
from collections.abc import Callable

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.core.records import ActivityKind, ProposalKind, Session
from fleet_memory.core.settings import DEFAULT_MODEL
from fleet_memory.core.text import storable
from fleet_memory.platform.worker import wake_worker
from fleet_memory.store import meta
from fleet_memory.store.activity import Activity
from fleet_memory.store.switch_state import count_waiting

_UNNAMED = "unnamed"


def session_start(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.index import give_index

    with contextlib.suppress(sqlite3.Error):  # the index matters more than the record
        _record_start(call)
    source, reply = call.field("source"), Reply()
    if call.is_first_to_answer(f"start {source}"):
        if source in ("compact", "clear"):
            compaction(call)
        # A resumed session still has its index, and a second one would only disagree with it.
        if not (source == "resume" and call.activity.has_index()):
            reply = give_index(call, call.activity, "index_characters")
        notices = (
            () if source == "compact" else (reply.notice, _held_notice(call), _model_notice(call))
        )
        reply = reply._replace(notice=" ".join(filter(None, notices)))
    with contextlib.suppress(OSError):
        wake_worker(call.store.home, call.env)
    if reply.notice and not call.dialect.notice_path:
        text = f"{reply.context}\nTell the user: {reply.notice}".lstrip()
        return Reply(text, more=reply.more)
    return reply


def subagent_start(call: HookCall) -> Reply:
    from fleet_memory.app.hooks.index import give_index

    if not call.is_first_to_answer(f"subagent {call.field('agent_id')}"):
        return Reply()
    activity = Activity(call.store.db, f"{call.session}/subagents")
    return give_index(call, activity, "subagent_characters")._replace(notice="")


def prompt_submit(call: HookCall) -> Reply:
    from fleet_memory.recall.pack import give_pack

    if not call.is_first_to_answer(f"prompt {call.field('prompt_id', 'turn_id')}"):
        return Reply()
    prompt, cap, activity = call.field("prompt"), call.text_cap, call.activity
    activity.record(ActivityKind.TURN)
    if call.field("permission_mode") == "plan":
        activity.record(ActivityKind.PLANNING)
    return Reply(give_pack(call.store, call.principal, call.env, prompt, call.agent, activity, cap))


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

    refusals = _save_reported_notes(call)  # a subagent can also run as a session of its own
    return Reply(notice=" ".join(filter(None, (turn_notice(call), refusals))))


def compaction(call: HookCall) -> Reply:
    call.activity.record(ActivityKind.COMPACTION)
    return Reply()


def session_end(call: HookCall) -> Reply:
    if call.session:
        with contextlib.suppress(sqlite3.Error):  # the worker will notice that its process is gone
            call.store.sessions.end(call.session)
    return Reply()


def _record_start(call: HookCall) -> None:
    pid = call.env.get(call.dialect.pid_variable, "")
    launch = call.launch or Session("", call.agent)
    earlier = call.store.sessions.get(call.session, call.agent)
    session = launch._replace(
        id=call.session or _UNNAMED,
        pid=int(pid) if pid.isdecimal() and len(pid) < 10 else None,
        folder=storable(call.folder),
        transcript=storable(call.field("transcript_path")),
        is_fork=call.field("source") == "fork" or bool(earlier and earlier.is_fork),
        ended=None,
    )
    call.store.sessions.start(session)
    if checkout := call.principal.checkout:
        call.store.projects.observe(checkout)


def _save_reported_notes(call: HookCall) -> str:
    """Save the notes in a subagent's final report; return a notice if one was refused."""
    report = call.field("last_assistant_message")
    if "</remember>" not in report or not (subagent := call.subagent) or not subagent.scope:
        return ""
    from fleet_memory.app.hooks.reported_notes import save_reported_notes

    is_first = call.is_first_to_answer(f"report {call.field('agent_id', 'prompt_id')}")
    return save_reported_notes(call, subagent, report) if is_first else ""


def _model_notice(call: HookCall) -> str:
    known = call.store.db.get(meta.EMBEDDING)
    if "stand_in" not in known and known.get("name", DEFAULT_MODEL) == DEFAULT_MODEL:
        return ""
    from fleet_memory.recall.embedding_status import model_change_notice

    return model_change_notice(call.store, call.env)


def _held_notice(call: HookCall) -> str:
    """Return a notice of the held changes, if any was not yet shown to a person at a turn's end."""
    if not count_waiting(call.store.db) or call.principal.permissions.refusal("read"):
        return ""
    from fleet_memory.store import proposals
    from fleet_memory.store.health import held_notice

    waiting = proposals.Proposals(call.store.db)
    return held_notice(waiting.count(ProposalKind.HELD)) if waiting.has_unannounced() else ""


HANDLERS: dict[str, Callable[[HookCall], Reply]] = {
    "SessionStart": session_start,
    "SubagentStart": subagent_start,
    "UserPromptSubmit": prompt_submit,
    "PreToolUse": tool_start,
    "PostToolUse": tool_end,
    "PostToolUseFailure": tool_end,
    "SubagentStop": subagent_stop,
    "Stop": turn_end,
    "PostCompact": compaction,
    "PreCompact": compaction,
    "SessionEnd": session_end,
}
FOR_THE_USER_ONLY = ("SubagentStop", "Stop")
"""Events whose replies are for the user only: text for the model would start another turn."""
