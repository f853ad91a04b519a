"""GitHub Copilot CLI's hooks and transcripts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory.plugin import (
    COMMON_FIELDS,
    HOOK_PARENT,
    Dialect,
    Event,
    Failures,
    Fields,
    HookEvent,
    Process,
    Replies,
    Tool,
    Verdict,
)
from fleet_memory.plugin import transcripts as said

EVENTS = (
    Event("sessionStart", HookEvent.SESSION_START),
    Event("userPromptSubmitted", HookEvent.PROMPT),
    Event("preToolUse", HookEvent.BEFORE_TOOL),
    Event("postToolUse", HookEvent.AFTER_TOOL),
    Event("agentStop", HookEvent.TURN_END),
    Event("sessionEnd", HookEvent.SESSION_END),
)
_FIELDS: Fields = {
    "session_id": ["sessionId"],
    "transcript": ["transcriptPath"],
    "tool": ["toolName"],
    "input": ["toolArgs"],
    "output": [("toolResult", "textResultForLlm")],
}
DIALECT = Dialect(
    context_path=("additionalContext",),
    events=EVENTS,
    fields=COMMON_FIELDS | _FIELDS,
    tools=(
        Tool("bash|powershell", "run", ("command",)),
        Tool("view", "read", ("path",)),
        Tool("create|edit", "edit", ("path",)),
        Tool("apply_patch", "patch", ("input", "patch")),
        Tool("web_fetch", "fetch", ("url",)),
        Tool("web_search|session_store_sql", "fetch"),
        Tool("fleetmem-(memory_[a-z]+)", "own"),
        Tool("(.+)-[^-]+", "server"),
        Tool("task", "subagent"),
    ),
    session_variable="COPILOT_AGENT_SESSION_ID",
    pid_variable=HOOK_PARENT,
    shell_variable="COPILOT_CLI",
    reports_calls=True,
    replies=Replies(
        refusal=Verdict(
            reason_path=("permissionDecisionReason",),
            mark_path=("permissionDecision",),
            mark="deny",
        ),
        forgets_start_text=True,
        skips_empty_prompts=True,
    ),
    failures=Failures(in_output=r"exit code -?[1-9]\d*>\s*$"),
    process=Process(headless_arguments=("-p", "--prompt"), editor_arguments=("--acp",)),
)
_TEXT = r"'((?:[^']|'')*)'"


class CopilotTranscripts(said.Transcripts):
    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        return [
            said.Transcript(file, file.parent.name)
            for file in root.glob("session-state/*/events.jsonl")
        ]

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        return root.glob(f"session-state/{session}/events.jsonl")

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        about = (str(record.get("id") or ""), str(record.get("timestamp") or ""))
        data = record.get("data") or {}
        is_own = not (record.get("agentId") or data.get("parentToolCallId") or data.get("source"))
        match record.get("type"), data:
            case "session.start", {"context": {"cwd": str(folder)}}:
                yield said.About(folder=folder)
            case "user.message", {"content": str(text)} if is_own:
                yield said.Said("user", text, *about)
                yield from said.paths_given("", data.get("attachments"))
            case "assistant.message", {"content": str(text)} if text and is_own:
                yield said.Said("assistant", text, *about)
            case "tool.execution_start", {"toolName": str(name), "toolCallId": str(call_id)}:
                yield from said.tool_events(DIALECT, call_id, name, data.get("arguments"))
                yield from _todos_in(str(data["arguments"].get("query"))) if name == "sql" else ()
            case "tool.execution_complete", {"toolCallId": str(call_id)}:
                output = (
                    (data.get("error") or {}).get("message")
                    or (data.get("result") or {}).get("content")
                    or ""
                )
                has_failed = not data.get("success") or (data.get("shellExecution") or {}).get(
                    "exitCode"
                )
                yield said.ToolResult(call_id, bool(has_failed), len(output), output)
            case "abort", _:
                yield said.TurnEnded()


def _todos_in(query: str) -> Iterator[said.Todo]:
    """Yield the changes to Copilot's to-do list, which its model keeps by SQL in a table."""
    for columns, rows in re.findall(
        r"(?is)insert\b[\w\s]{0,40}\btodos\s*\(([^()]*)\)\s*values((?:'[^']*'|[^;'])*)", query
    ):
        for row in re.findall(r"\(((?:'[^']*'|[^()']|\([^()]{0,40}\))*+)\)", rows):
            values = dict(zip(re.findall(r"\w+", columns), re.findall(_TEXT, row), strict=False))
            yield said.Todo(
                values.get("title", "").replace("''", "'"),
                _status(values.get("status", "pending")),
                values.get("id", ""),
            )
    for status, ids in re.findall(
        r"(?is)update\s+todos\b(?>[^;]{0,1000}?status\s*=\s*'(\w+)')[^;]{0,1000}?where([^;]*)",
        query,
    ):
        yield from (said.Todo("", _status(status), id_) for id_ in re.findall(_TEXT, ids))


def _status(word: str) -> str:
    return "completed" if word == "done" else word
