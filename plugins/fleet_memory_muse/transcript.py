"""Muse Code's hooks and transcripts, by what other tools have recorded of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fleet_memory.plugin import (
    COMMON_DIALECT,
    COMMON_REFUSAL,
    Process,
    Replies,
    Tool,
)
from fleet_memory.plugin import transcripts as said

DIALECT = COMMON_DIALECT._replace(
    context_cap=10_000,
    tools=(
        Tool(r"(?:muse\.)?(?:bash|Bash|shell|exec_command)", "run", ("command", "cmd")),
        Tool(r"(?:muse\.)?read_file", "read", ("path",)),
        Tool(r"(?:muse\.)?(?:write_file|edit_file)", "edit", ("path",)),
        Tool(r"(?:muse\.)?(?:web_|browser)\w*", "fetch", ("url",)),
        Tool(r"(?:muse\.)?subagent_\w+", "subagent"),
        Tool(r"\S*fleetmem[_.:]+(memory_[a-z]+)", "own"),
        Tool(r"mcp[_.:]+(.+)(?:__|[.:]).+", "server"),
    ),
    session_variable="MUSE_SESSION_ID",
    reports_calls=True,
    replies=Replies(refusal=COMMON_REFUSAL, cap_bytes=14_000),  # more is dropped whole and silently
    process=Process(starts_in_project=False),
)


class MuseTranscripts(said.Transcripts):
    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        return [
            said.Transcript(file, file.parent.name) for file in root.glob("*/*/*/*/session.jsonl")
        ]

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        return root.glob(f"*/*/*/{session}/session.jsonl")

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        about = (str(record.get("id") or ""), _time(record.get("recorded_at")))
        match record.get("payload"):
            case dict(intent) if record.get("payload_type") == "runtime.user_intent.accepted":
                yield said.Said("user", said.text_in(intent.get("refill_blocks")), *about)
            case {"record": {"workspace_root": str(folder)}}:
                yield said.About(folder=folder)
            case {
                "event": {"kind": "started", "prompt": str(text)}
            }:  # all that older versions have
                yield said.Said("user", said.without_blocks(text, "runtime_info").strip(), *about)
            case {"event": {"kind": "assistant_message_committed", "text": str(text)}}:
                yield said.Said("assistant", text, *about)
            case {"event": {"kind": "assistant_tool_calls_committed", "tool_calls": list(calls)}}:
                for call in calls:
                    yield from said.tool_events(
                        DIALECT, str(call.get("call_id")), call["name"], call.get("args")
                    )
            case {"event": {"kind": "tool_result_batch_committed", "results": list(results)}}:
                for result in results:
                    output = str(result.get("text") or "")
                    has_failed = bool(re.search(r'"exit_code":\s*-?[1-9]', output))
                    yield said.ToolResult(
                        str(result.get("tool_call_id")), has_failed, len(output), output
                    )
            case {"event": {"kind": "terminal"}}:
                yield said.TurnEnded()


def _time(recorded: Any) -> str:
    if not isinstance(recorded, int | float):
        return str(recorded or "")
    for per_second in (1, 10**3, 10**6, 10**9):  # it may be in seconds, or down to nanoseconds
        if 0 <= recorded <= 10**11 * per_second:
            return datetime.fromtimestamp(recorded / per_second, UTC).isoformat()
    return ""
