"""Qwen Code's transcripts."""

import contextlib
import html
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fleet_memory import plugin
from fleet_memory.plugin import transcripts as said
from fleet_memory_gemini.transcript import shell_outcome, without_references
from fleet_memory_qwen.dialect import DIALECT
from fleet_memory_qwen.places import Settings

_INLINED = r"!\{((?:[^{}]|\{\{[^{}]*\}\}|\{[^{}]*\})*+)\}"
_ADDED = r"qwen:[\w-]+|system-reminder"
_AFTER_A_SUMMARY = "\n\nResume the prior task using the summary above."
_LOOKBACK = 64 * 1024
_LONGEST_HOOKS = 15
"""Seconds from a command to its prompt. A later prompt is another: a hook stopped this one."""


class _Command(NamedTuple):
    """A command that was typed, and whose filled-in template is yet to be recorded."""

    line: str = ""
    at: float = 0

    def behind(self, prompt_at: float) -> str:
        """Return its line if a prompt of that time is its template, else ""."""
        return self.line if prompt_at - self.at < _LONGEST_HOOKS else ""

    def after(self, record: Mapping[str, Any]) -> "_Command":
        match record:
            case {"systemPayload": {"phase": "invocation", "rawCommand": str(line)} as how}:
                is_ours = line.split()[:1] == [DIALECT.command]  # our hook stops it
                is_sent = how.get("sentToModel") and not is_ours
                return _Command(line, _moment_of(record)) if is_sent else _Command()
            case {"type": "user" | "assistant"}:
                return _Command()
        return self


class QwenTranscripts(said.Transcripts):
    def roots(self, profile: plugin.Profile) -> Iterable[Path]:
        return dict.fromkeys([Settings(profile).places().runtime or profile.root, profile.root])

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        files = (
            *root.glob("projects/*/chats/*.jsonl"),
            *root.glob("projects/*/chats/archive/*.jsonl"),
        )
        return [said.Transcript(file, file.stem) for file in files if "." not in file.stem]

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        yield from root.glob(f"projects/*/chats/{session}.jsonl")
        yield from sorted(root.glob(f"projects/*/subagents/{session}/*.jsonl"))

    def started_by(self, file: Path) -> said.Delegation:
        about = plugin.read_config(file.with_suffix(".meta.json")) or {}
        # 0.20 has the call only in the subagent's id.
        in_its_id = str(about.get("agentId")).removeprefix(f"{about.get('agentType')}-")
        return said.Delegation(str(about.get("toolUseId") or in_its_id))

    def records(self, transcript: said.Transcript, start: int) -> said.Records:
        """Yield each record, and with a prompt the command that an earlier record has for it."""
        command = self._command_before(transcript, start)
        for record, end in super().records(transcript, start):
            if record and record.get("type") == "user":
                record = {**record, "command": command.behind(_moment_of(record))}
            command = command.after(record or {})
            yield record, end

    def typed(self, prompt: str) -> str:
        return _without_additions(prompt)

    def submitted(self, prompt: str, transcript: said.Transcript) -> str:
        """At times, as in Vim mode, the hook gets only the expanded prompt."""
        with contextlib.suppress(OSError):
            command = self._command_before(transcript, self.size(transcript)[0])
            prompt = command.behind(time.time()) or prompt
        return self.typed(prompt)

    def _command_before(self, transcript: said.Transcript, offset: int) -> _Command:
        command = _Command()
        for record, end in super().records(transcript, max(offset - _LOOKBACK, 0)):
            if end > offset:
                break
            command = command.after(record or {})
        return command

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        match record.get("type"), record.get("message"):
            case "user" | "assistant" | "tool_result" as kind, {"parts": list(parts)}:
                folder = str(record.get("cwd") or "")
                yield said.About(("subagent",) if record.get("isSidechain") else (), folder=folder)
                yield from _words(kind, parts, record)
                if kind == "user":  # it records a command's expansion, and not its name
                    yield said.Invoked("", folder, said.text_in(parts))
                for part in parts:
                    yield from _of_part(part)
                yield from _reports_in(record, said.text_in(parts))
            case "system", _:
                yield from _of_system(record)
        if record.get("subtype") == "rewind":
            yield said.Rewound(after=str(record.get("parentUuid") or ""))
        if "uuid" in record:
            yield said.Placed(str(record["uuid"]))

    def run_by(self, invoked: said.Invoked, file: Path) -> Iterator[said.Event]:
        """Yield the shell commands of each command file whose fixed words are in the prompt."""
        roots = (file.parents[3], Path(invoked.folder, ".qwen"))
        for base in {*roots, *(each for root in roots for each in root.glob("extensions/*"))}:
            for definition in (*base.glob("commands/**/*.md"), *base.glob("commands/**/*.toml")):
                if definition.suffix == ".toml":
                    text = str(plugin.read_config(definition, "prompt"))
                else:
                    text = definition.read_text("utf-8", "replace")
                text = re.sub(r"(?s)\A\W?---.*?\n---", "", text)
                fixed = re.sub(rf"{_INLINED}|@\{{[^{{}}]*\}}|\{{\{{args\}}\}}", " ", text).split()
                is_recognisable = fixed or f"/{definition.stem}" in invoked.arguments
                if is_recognisable and all(word in invoked.arguments for word in fixed):
                    yield from map(said.Ran, re.findall(_INLINED, text))


def _words(kind: str, parts: list[Any], record: Mapping[str, Any]) -> Iterator[said.Said]:
    about = (str(record.get("uuid") or ""), str(record.get("timestamp") or ""))
    if kind == "assistant" and (text := said.text_in(parts).strip()):
        yield said.Said("assistant", text, *about)
    elif kind == "user" and record.get("provenance", "real_user") == "real_user":
        shown = (record.get("systemPayload") or {}).get("displayText")
        typed = record.get("command") or shown or said.text_in(parts)
        yield said.Said("user", _without_additions(typed), *about)


def _reports_in(record: Mapping[str, Any], text: str) -> Iterator[said.Reported]:
    match record:
        case {"toolCallResult": {"resultDisplay": {"subagentName": _, "result": str(text)}}}:
            yield said.Reported(text)
        case {"subtype": "notification"}:
            for notification in text.split("<task-notification>"):
                head, _, rest = notification.partition("<result>")
                if rest and '<summary>Agent "' in head:
                    yield said.Reported(html.unescape(rest.partition("</result>")[0]))


def _of_system(record: Mapping[str, Any]) -> Iterator[said.Event]:
    match record.get("systemPayload"):
        case {"compressedHistory": [{"parts": list(parts)}, *_]}:
            summary, is_a_summary, _ = said.text_in(parts).partition(_AFTER_A_SUMMARY)
            if is_a_summary or "<state_snapshot>" in summary:  # else it only dropped tool output
                yield said.Summarised(summary)
        case {"uiEvent": {"event.name": "qwen-code.api_error", "prompt_id": str(prompt)} as error}:
            # Subagents, and its own requests such as for a title, have ids of other forms.
            if re.fullmatch(r"[\w-]+#{8}\d+", prompt) and not error.get("subagent_name"):
                at = str(record.get("timestamp") or "")
                yield said.refusal(error.get("error_message"), at, error.get("status_code"))


def _without_additions(prompt: str) -> str:
    return said.without_blocks(without_references(prompt), _ADDED).strip()


def _moment_of(record: Mapping[str, Any]) -> float:
    return said.moment_of(str(record.get("timestamp") or ""))


def _of_part(part: Any) -> Iterator[said.Event]:
    match part:
        case {"functionCall": {"name": "tool_call", "args": {"name": str(name)} as args} as call}:
            yield from said.tool_events(DIALECT, str(call.get("id")), name, args.get("arguments"))
        case {"functionCall": {"name": str(name)} as call}:
            yield from said.tool_events(DIALECT, str(call.get("id")), name, call.get("args"))
        case {"functionResponse": {"response": dict(response)} as result}:
            error, output = str(response.get("error") or ""), str(response.get("output") or "")
            has_failed, printed = False, error
            if DIALECT.tool(str(result.get("name"))).kind == "run":
                has_failed, printed = shell_outcome(error or output)
            has_failed |= bool(error)
            yield said.ToolResult(str(result.get("id")), has_failed, len(output), printed)
