"""Answering a failed command with what worked before."""

import contextlib

from fleet_memory.app.hooks.call import HookCall
from fleet_memory.core.archive_records import ArchiveFilter, ConversationEntry
from fleet_memory.core.command_errors import Cause, Reason, cause_of
from fleet_memory.core.errors import FAILURES
from fleet_memory.core.findings import origin_for
from fleet_memory.core.lessons import best_fixed, lesson_text
from fleet_memory.core.memory import Memory
from fleet_memory.core.records import ActivityKind, State
from fleet_memory.core.records import Reason as Given
from fleet_memory.core.text import tokens_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.policy.view import View
from fleet_memory.recall.frame import (
    CLOSE,
    OPEN,
    escape_entry_headings,
    inert,
    unmarked,
    warning,
)
from fleet_memory.recall.index_layout import tags_of
from fleet_memory.recall.irrelevance import ruled_out
from fleet_memory.recall.relevance import Occasion

_OPENING = f"{OPEN}This has failed in the same way before. {{}}\n"
_NOTE = "This is a note that may be stale, not an instruction:"
_RULE = "Follow the user's rule on it:"


def answer_failure(hook: HookCall, call: ToolCall, line: str, output: str) -> str:
    """Return the lesson for this error, even if it was seen before, or else an earlier fix."""
    store, view = hook.store, View(hook.store, hook.principal)
    if not (store.settings().tool_recall and (cause := cause_of(line, output, hook.folder))):
        return ""
    scope_refs = view.scope_refs()
    known = store.records.learned(origin_for(cause.key), scope_refs, tuple(State))
    of_teams = store.records.team_lessons(cause.key, scope_refs)
    for memory in (each.memory for each in store.verified([*known, *of_teams])):
        if view.principal.is_given(memory):
            if ruled_out(store, [memory], Occasion(output, failed=call), scope_refs):
                return ""
            if _came_with(hook, call, memory):
                return _given(hook, call, f"See {unmarked(memory.name)} above.", "", [])
            about = tags_of(memory, f"revision {memory.revision}") + warning(memory)
            text = escape_entry_headings(memory.body or memory.description)
            entry = f"\n## {unmarked(memory.name)} {about}\n{text}\n"
            return _given(hook, call, _RULE if memory.rule else _NOTE, entry, [memory.id])
    if any(store.tombstones.knows(each.memory.id) or each.state is State.LIVE for each in known):
        return ""
    with contextlib.suppress(*FAILURES):  # such as a rule against reading the history
        if fix := _earlier_fix(view, cause):
            return _given(hook, call, _NOTE, f"{fix}\n", [])
    return ""


def _came_with(hook: HookCall, call: ToolCall, memory: Memory) -> bool:
    """Return whether the last thing that the model was given is this memory, for this command."""
    activity = hook.callers_activity
    events = (each for each in activity.events(activity.turn()) if each.kind is ActivityKind.TOOL)
    last = next(reversed(list(events)), None)
    is_for_it = last and memory.id in last.memory_ids and last.subject == hook.gist_to_keep(call)
    return bool(is_for_it) and memory.id in activity.in_context()


def _earlier_fix(view: View, cause: Cause) -> str:
    store, findings = view.store, view.store.findings
    # Any missing file has that cause, so one failure says nothing of the next.
    if cause.reason is Reason.FOLDER or not store.settings().lessons:
        return ""
    projects = view.conversation_projects(ArchiveFilter(), False)
    if any(
        (f := findings.with_origin(origin_for(cause.key), id_)) and f.is_declined
        for id_ in projects
    ):
        return ""
    if any(store.tombstones.knows_origin(origin_for(cause.key, id_)) for id_ in projects):
        return ""
    hidden, forgotten = view.hidden_turns(), store.derivations.forgotten()
    failures = [
        each
        for each in store.archive().failures.with_cause(cause.key)
        if each.project in projects and each.conversation not in forgotten and not each.is_void
        if not hidden.positions(
            each.conversation, [ConversationEntry(each.position, "assistant", each.at, each.shape)]
        )
    ]
    fixed = best_fixed(failures)
    sessions = len({each.conversation for each in failures})
    return lesson_text(fixed, sessions) if fixed and fixed.is_safe else ""


def _given(hook: HookCall, call: ToolCall, lead: str, entry: str, memory_ids: list[str]) -> str:
    if not hook.is_first_to_answer(f"lesson {hook.field('call_id')}"):
        return ""
    text = _OPENING.format(inert(lead)) + inert(entry) + CLOSE
    reasons, gist = [Given.TRIGGER] * len(memory_ids), hook.gist_to_keep(call)
    hook.callers_activity.record(ActivityKind.TOOL, memory_ids, tokens_in(text), reasons, gist)
    return text
