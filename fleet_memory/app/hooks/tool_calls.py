"""Recall when an agent reads or edits a file, runs a command, or a command fails."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from fleet_memory.app.hooks.call import HookCall, Reply
from fleet_memory.app.hooks.changes import changes
from fleet_memory.app.hooks.guards import stop_if_guarded
from fleet_memory.app.hooks.late_index import late_index
from fleet_memory.core.paths import from_root
from fleet_memory.core.records import ActivityKind
from fleet_memory.core.text import shorten, storable, tokens_in
from fleet_memory.core.tool_calls import ToolCall, patched_files
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.locks import LockBusy, locked
from fleet_memory.recall.hybrid import Searcher
from fleet_memory.recall.pack import HOOK_TIMEOUTS, pack_for
from fleet_memory.recall.pack_text import PackLimits
from fleet_memory.recall.relevance import Occasion
from fleet_memory.store import meta
from fleet_memory.store.activity import file_key

_MOST_MEMORIES = 2
_MOST_FILES = 100
_LOCK_TIMEOUT = 0.2
_LEAST_TOKENS = 150
_ERROR_CHARACTERS = 1_500
_FAILURE = r"(?i)error|fail|fatal|exception|denied|refused|not found|no such|panic|cannot"
_TRANSCRIPT_TAIL = 256 * 1024


def before_tool(hook: HookCall) -> Reply:
    call = tool_call(hook)
    if call and (stopped := stop_if_guarded(hook, call)):
        return stopped
    if hook.dialect.reports_calls and hook.session:
        from fleet_memory.app.hooks.evidence import note_call

        note_call(hook)
    if call and hook.session and (written := call.written):
        _note_edits(hook, call, written)
    return Reply("" if hook.dialect.replies.recalls_after_tool else _for_the_call(hook, call))


def _note_edits(hook: HookCall, call: ToolCall, written: Sequence[str]) -> None:
    if hook.others:
        from fleet_memory.app.hooks.company import Company

        Company(hook).before_a_change(_real_paths(call, written))
    hook.store.edits.record(hook.session, map(file_key, _real_paths(call, written)))


def _real_paths(call: ToolCall, paths: Sequence[str]) -> list[str]:
    return list(map(os.path.realpath, call.on_disk(paths[:_MOST_FILES])))


def _company(hook: HookCall, call: ToolCall | None) -> str:
    """Return the lines on a session that is new in the working tree, and on its files."""
    from fleet_memory.app.hooks.company import Company

    company, is_a_subagent = Company(hook), hook.field("subagent_id")
    news = "" if is_a_subagent else company.news(hook.text_cap // 3, is_between_turns=False)
    paths = _real_paths(call, call.paths) if call and (call.written or not call.only_reads) else []
    return "\n".join(filter(None, (news, company.on_files(paths) if paths else "")))


def after_tool(hook: HookCall) -> Reply:
    call = tool_call(hook)
    late = _for_the_call(hook, call) if hook.dialect.replies.recalls_after_tool else ""
    return Reply("\n".join(filter(None, (late, _for_a_failure(hook, call)))))


def _for_the_call(hook: HookCall, call: ToolCall | None) -> str:
    if index := late_index(hook, is_a_prompt=False):
        return index
    changed = changes(hook, hook.text_cap // 4)
    if hook.others:
        changed = "\n".join(filter(None, (_company(hook, call), changed)))
    recalled = "\n".join(filter(None, (changed, call and _recall(hook, call))))
    if call and hook.session and hook.store.get(meta.RULE_SHARING):
        recalled = "\n".join(filter(None, (_rules(hook, call, recalled), recalled)))
    if not hook.launch_id or hook.field("subagent_id"):
        return recalled
    from fleet_memory.recall.threads import thread_news

    room = hook.text_cap // 2 - len(recalled)
    news = thread_news(hook.store, hook.principal, hook.launch_id, room)
    return "\n".join(filter(None, (news, recalled)))


def _rules(hook: HookCall, call: ToolCall, beside: str) -> str:
    """Return the other agents' instructions about the call's paths."""
    named = (*call.paths, *(each for each in call.arguments if "/" in each))
    if not (paths := call.on_disk(named)):
        return ""
    from fleet_memory.instructions.giving import Giving

    size = hook.text_size
    giving = Giving(hook.store, hook.env, hook.agent, hook.principal)
    return giving.at_a_call(hook.callers_activity, paths, hook.text_cap - size(beside), size)


def _for_a_failure(hook: HookCall, call: ToolCall | None) -> str:
    output = hook.field("error") or hook.field("output")
    if not (call and call.verb == "Run") or hook.dialect.value(hook.payload, "interrupted"):
        return ""
    has_failed = hook.field("error") or _has_failed(hook, call, output)
    output = re.sub(hook.dialect.failures.heading, "", output).strip()
    if len(output) > _ERROR_CHARACTERS:  # the cause stands first or last
        output = f"{output[: _ERROR_CHARACTERS // 2]}\n{output[-_ERROR_CHARACTERS // 2 :]}"
    if not (output and has_failed):
        return ""
    from fleet_memory.app.hooks.lessons import answer_failure

    line = storable(hook.dialect.tool(hook.tool).value(hook.tool_input))
    lesson = answer_failure(hook, call, line, output) if hook.session else ""
    recalled = _recall(hook, call, output)
    return "\n".join(filter(None, (lesson, recalled)))


def tool_call(hook: HookCall) -> ToolCall | None:
    tool = hook.dialect.tool(hook.tool)
    kind, value = tool.kind, tool.value(hook.tool_input)
    if kind not in ("read", "edit", "run", "patch") or not isinstance(value, str):
        return None
    root = str(find_checkout(Path(hook.folder)).worktree)
    folder, value = os.path.realpath(hook.folder), storable(value)
    if kind == "run":
        return ToolCall.of_command(value, folder, root)
    paths = patched_files(value) if kind == "patch" else [value]
    real = [from_root(each, hook.folder) for each in paths]  # the folder may be a link
    return ToolCall.on_files("Read" if kind == "read" else "Edit", real, folder, root)


def _has_failed(hook: HookCall, call: ToolCall, output: str) -> bool:
    """For an agent whose hook is not told: go by its transcript, or else by the output's words."""
    failures = hook.dialect.failures
    if failures.in_output:
        return bool(re.search(failures.in_output, output))
    call_id, exit_code = storable(hook.field("call_id")).encode(), failures.in_transcript.encode()
    with contextlib.suppress(OSError, ValueError), open(hook.transcript, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL, 0))
        for line in file:
            if call_id and exit_code and call_id in line and (code := re.search(exit_code, line)):
                return code[1] != b"0"
    return not call.only_reads and bool(re.search(_FAILURE, output))


def _recall(hook: HookCall, call: ToolCall, error: str = "") -> str:
    store, activity, settings = hook.store, hook.callers_activity, hook.store.settings()
    limits = PackLimits.of(settings, hook.agent)
    budget = limits.tokens
    left = min(budget - activity.tool_tokens_this_turn(), budget // 2)
    if settings.turn_tokens:
        left = min(left, settings.turn_tokens - activity.tokens_this_turn())
    if not (settings.tool_recall and hook.session) or left < min(_LEAST_TOKENS, limits.tokens // 2):
        return ""
    most, occasion = min(limits.memories, _MOST_MEMORIES), "failure" if error else "tool call"
    limits = PackLimits(limits.enabled, left, most, hook.text_cap, occasion=occasion)
    started = store.activity(f"{hook.session}/subagents") if hook.field("subagent_id") else activity
    seen = (activity.in_context(), started.given_whole())
    searcher = Searcher(store, hook.principal, hook.env, HOOK_TIMEOUTS)
    failure = f"$ {shorten(call.subject, 200)}\n{error}"
    about = Occasion(failure, failed=call) if error else Occasion(call.subject, call)
    pack = pack_for(searcher, about, limits, *seen)
    if not (pack.text and hook.is_first_to_answer(f"{occasion} {hook.field('call_id')}")):
        return ""
    ids, tokens = [each.memory.id for each in pack.choices], tokens_in(pack.text)
    gist = hook.gist_to_keep(call)
    # Calls that run side by side may have spent the budget, or been given the same, meanwhile.
    with contextlib.suppress(LockBusy), locked(store.home.lock("recall"), _LOCK_TIMEOUT):
        fits = activity.tool_tokens_this_turn() + tokens <= budget
        if fits and not activity.in_context().issuperset(ids):
            reasons = (each.reason for each in pack.choices)
            activity.record(ActivityKind.TOOL, ids, tokens, reasons, gist)
            return pack.text
    return ""
