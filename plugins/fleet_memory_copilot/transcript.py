"""GitHub Copilot CLI's hooks and transcripts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory.plugin import (
    HOOK_PARENT,
    Dialect,
)
from fleet_memory.plugin import transcripts as said

DIALECT = Dialect(
    context_path=("additionalContext",),
    event_path=(),
    context_cap=60_000,
    session_fields=("sessionId",),
    session_variable="COPILOT_AGENT_SESSION_ID",
    pid_variable=HOOK_PARENT,
    shell_variable="COPILOT_CLI",
    refusal_path=("permissionDecisionReason",),
    refusal_mark=("permissionDecision", "deny"),
    events=(
        "sessionStart=session_start",
        "userPromptSubmitted=prompt",
        "preToolUse=before_tool",
        "postToolUse=after_tool",
        "agentStop=turn_end",
        "sessionEnd=session_end",
    ),
    fields=(
        "transcript=transcriptPath",
        "tool=toolName",
        "input=toolArgs",
        "output=toolResult.textResultForLlm",
    ),
    tools=(
        "bash|powershell=run:command",
        "view=read:path",
        "create|edit=edit:path",
        "apply_patch=patch:input|patch",
        "web_fetch=fetch:url",
        "web_search|session_store_sql=fetch",
        "fleetmem-(memory_[a-z]+)=own",
        "(.+)-[^-]+=server",
        "task=subagent",
    ),
    failure=r"exit code -?[1-9]\d*>\s*$",
    reports_calls=True,
    forgets_start_text=True,
    headless_arguments=("-p", "--prompt"),
    editor_arguments=("--acp",),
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
