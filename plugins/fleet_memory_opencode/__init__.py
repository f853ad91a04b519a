"""The adapter for opencode. One plugin adds the server, the note and the hooks."""

import contextlib
import errno
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory.plugin import transcripts as said
from fleet_memory_opencode import instructions
from fleet_memory_opencode.one_shot import INLINE_CONFIG, OpencodeModel

_DIALECT = plugin.PLUGIN_DIALECT._replace(
    command="/fleet-memory",
    shell_variable="OPENCODE_PID",
    tools=(
        plugin.Tool("bash", "run", ("command",)),
        plugin.Tool("inlined", "inlined", ("command",)),
        plugin.Tool("read", "read", ("filePath",)),
        plugin.Tool("write|edit|multiedit", "edit", ("filePath",)),
        plugin.Tool("apply_patch", "patch", ("patchText",)),
        plugin.Tool("webfetch", "fetch", ("url",)),
        plugin.Tool("websearch|codesearch", "fetch"),
        plugin.Tool("todowrite", "todos", ("todos",), text_key="content"),
        plugin.Tool("plan_enter|plan_exit", "other"),
        plugin.Tool("fleetmem_(memory_[a-z]+)", "own"),
        plugin.Tool("(.*_.+)", "joined"),
    ),
)
_TYPED = "fleetMemoryTyped"
"""Where our plugin notes the command that was typed, beside its filled-in template."""
_MESSAGE_BYTES = 4_000
"""What a message is taken to weigh, where only so much may be read."""
# A message's place is its time within the session, which holds even if others are undone.
_MESSAGES = """SELECT m.id, m.time_created, m.time_created - s.time_created, m.data
    FROM message m JOIN session s ON s.id = m.session_id WHERE s.id = ?"""
# A fork names no origin, but its messages keep their times, which are older than it is.
_ORIGINS = """SELECT DISTINCT other.session_id FROM session s JOIN message other
    ON other.time_created = (SELECT min(time_created) FROM message WHERE session_id = s.id)
    WHERE s.id = ? AND other.session_id != s.id
        AND (SELECT min(time_created) FROM message WHERE session_id = s.id) < s.time_created"""
_MESSAGES_FROM = f"{_MESSAGES} AND m.time_created - s.time_created >= ?"


class OpencodeTranscripts(said.Transcripts):
    """They are in SQLite. That database also holds credentials."""

    erases_rewound_turns = True

    def roots(self, profile: plugin.Profile) -> Iterable[Path]:
        named = profile.details.get("database")
        return [*([Path(named)] if named else []), profile.transcript_root]

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        query = "SELECT id, coalesce(parent_id, ''), directory FROM session"
        files = _databases(root)
        return [said.Transcript(file, *row) for file in files for row in _rows(file, query)]

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        query = "SELECT 1 FROM session WHERE id = ?"
        return [file for file in _databases(root) if _rows(file, query, session)]

    def size(self, transcript: said.Transcript) -> tuple[int, float]:
        file, query = transcript.path, f"{_MESSAGES} ORDER BY m.time_created DESC LIMIT 1"
        for id_, at, place, data in _rows(file, query, transcript.session):
            has_parts = _rows(file, "SELECT 1 FROM part WHERE message_id = ? LIMIT 1", id_)
            return max(place, 0) + bool(has_parts and _is_finished(_json_object(data))), at / 1000
        return 0, 0

    def bytes_between(self, transcript: said.Transcript, start: int, end: int) -> int:
        query = f"SELECT count(*) FROM ({_MESSAGES_FROM})"
        return int(_rows(transcript.path, query, transcript.session, start)[0][0]) * _MESSAGE_BYTES

    def start_of_tail(self, transcript: said.Transcript, size: int, most: int) -> int:
        query = f"{_MESSAGES} ORDER BY m.time_created DESC LIMIT 1 OFFSET ?"
        rows = _rows(transcript.path, query, transcript.session, most // _MESSAGE_BYTES)
        return max(int(rows[0][2]), 0) if rows else 0

    def records(self, transcript: said.Transcript, start: int) -> said.Records:
        """Yield each message with its parts. One that is still being written is read again."""
        file, query = transcript.path, f"{_MESSAGES_FROM} ORDER BY m.time_created, m.id"
        rows = _rows(file, query, transcript.session, start or -(2**40))
        if undone := _first_undone(transcript):
            rows = [row for row in rows if row[0] < undone]
        for (origin,) in () if start else _rows(file, _ORIGINS, transcript.session):
            yield {"origin": origin}, 0
        for number, (id_, at, place, data) in enumerate(rows, 1):
            part_rows = _rows(file, "SELECT data FROM part WHERE message_id = ? ORDER BY id", id_)
            parts = [_json_object(each) for (each,) in part_rows]
            message = _json_object(data) | {"id": id_, "at": at, "parts": parts}
            if number < len(rows) or (parts and _is_finished(message)):
                start = max(place, start) + 1
            else:
                message["parts"] = [each for each in parts if each.get("type") == "tool"]
            yield message, start

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        if "origin" in record:
            yield said.Inherited(record["origin"])
            return
        parts, at = record["parts"], datetime.fromtimestamp(record["at"] / 1000, UTC).isoformat()
        texts = (each for each in parts if each.get("type") == "text")
        typed = [each for each in texts if not (each.get("synthetic") or each.get("ignored"))]
        if record.get("role") == "user":
            # `run` adds quotes.
            text = re.sub(r'(?s)^"((?:\\"|[^"])*)"$', r"\1", said.text_in(typed))
            commands = ((each.get("metadata") or {}).get(_TYPED) for each in typed)
            yield said.Said("user", str(next(filter(None, commands), text)), record["id"], at)
            yield from said.paths_given("", [p for p in parts if p.get("type") == "file"])
            yield said.Planning(record.get("agent") == "plan")
        elif not record.get("summary"):
            yield said.Said("assistant", said.text_in(typed), record["id"], at)
        elif typed and not record.get("error"):
            yield said.Summarised(said.text_in(typed))
        for part in parts:
            match part:
                case {"type": "text", "synthetic": True, "text": str(text)}:
                    yield from _reports_in(text)  # of a subagent in the background
                case {"type": "tool", "tool": str(name), "callID": str(call), "state": dict(state)}:
                    yield from said.tool_events(_DIALECT, call, name, state.get("input"))
                    output = str(state.get("error") or state.get("output") or "")
                    exit_code = (state.get("metadata") or {}).get("exit", 0)  # None if killed
                    has_failed = state.get("status") == "error" or exit_code != 0
                    printed = said.without_blocks(output, "shell_metadata|bash_metadata")
                    printed = printed.removeprefix("(no output)")
                    if state.get("status") in ("completed", "error"):
                        yield said.ToolResult(call, has_failed, len(output), printed)
                    yield from _reports_in(output) if name == "task" else ()
        match record.get("error"):
            case {"name": "MessageAbortedError"}:
                yield said.TurnEnded(is_interrupted=True)
            case {"data": {"message": str(text)} as error}:
                wait = str((error.get("responseHeaders") or {}).get("retry-after"))
                resets = record["at"] / 1000 + int(wait) if wait.isdecimal() else 0
                yield said.refusal(text, at, error.get("statusCode"), resets)


def _reports_in(text: str) -> Iterator[said.Reported]:
    head, _, rest = text.partition("<task_result>")
    report = rest.rpartition("</task_result>")[0].strip()
    if report and head.startswith(("<task ", "task_id:")) and 'state="running"' not in head:
        yield said.Reported(report)


def _first_undone(transcript: said.Transcript) -> str:
    """Return the message at which `/undo` stands. Only the next prompt deletes it and the rest."""
    query = "SELECT revert FROM session WHERE id = ?"
    with contextlib.suppress(OSError):  # it has no such column
        for (revert,) in _rows(transcript.path, query, transcript.session):
            return str(_json_object(revert).get("messageID") or "")
    return ""


def _databases(root: Path) -> list[Path]:
    """Return a database, or those in the data folder. A variable or a release channel names one."""
    if root.is_file():
        return [root]
    return [file for file in sorted(root.glob("*.db")) if _is_opencodes(file)]


def _is_opencodes(file: Path) -> bool:
    if file.name.startswith("opencode"):  # if it is damaged, reading it says so
        return True
    with contextlib.suppress(OSError):
        return bool(_rows(file, "SELECT 1 FROM session, message, part LIMIT 1"))
    return False


def _is_finished(message: Mapping[str, Any]) -> bool:
    return message.get("role") == "user" or "completed" in (message.get("time") or {})


def _json_object(data: str) -> dict[str, Any]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(data))
    return {}


def _rows(file: Path, query: str, *values: object) -> list[Any]:
    # A first reader would lock the file to rebuild the log's index, and opencode, which sets its
    # busy timeout only after its journal mode, would fail to start just then.
    has_log, has_index = (Path(f"{file}-{each}").exists() for each in ("wal", "shm"))
    how = f"mode=ro&readonly_shm={int(has_index)}" if has_log else "immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?{how}", uri=True)) as database:
            return database.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise OSError(errno.EIO, str(error), str(file)) from None


class Opencode(plugin.PluginAgent):
    name = "opencode"
    title = "opencode"
    program = "opencode"
    transcripts = OpencodeTranscripts()
    dialect = _DIALECT
    plugin_path = "plugins/fleet-memory.js"
    plugin_body = resources.files(__name__) / "plugin.js"
    versions = plugin.Versions("1.17.11", "1.19.5", "opencode-")
    instruction_files = (plugin.InstructionFiles("AGENTS.md", is_users=True),)

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        root = (machine.folder("XDG_CONFIG_HOME") or machine.home / ".config") / "opencode"
        data = (machine.folder("XDG_DATA_HOME") or machine.home / ".local/share") / "opencode"
        details = {"transcripts": str(data)}
        if (named := machine.env.get("OPENCODE_DB")) and named != ":memory:":
            details["database"] = str(data / named)  # an absolute path stays as it is
        return plugin.Profile(root, machine.home, details)

    def mcp_servers(self, profile: plugin.Profile, folder: Path) -> Iterable[str]:
        for base in (profile.root, folder, folder / ".opencode", *folder.parents):
            for name in ("opencode.json", "opencode.jsonc"):
                yield from plugin.read_config(base / name, "mcp", has_comments=True) or ()

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        return instructions.loaded(place)

    def load_plugin(self, request: plugin.LaunchRequest, file: Path) -> plugin.LaunchPlan:
        try:
            config = json.loads(request.machine.env.get(INLINE_CONFIG) or "{}")
            config["plugin"] = [*config.get("plugin", ()), file.as_uri()]
        except (ValueError, TypeError, AttributeError):
            limit = f"our plugin beside a {INLINE_CONFIG} that is not plain JSON"
            return plugin.LaunchPlan(request.args, limits=[limit])
        return plugin.LaunchPlan(request.args, {INLINE_CONFIG: json.dumps(config)})


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Opencode()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return OpencodeModel.named(setting, machine)
