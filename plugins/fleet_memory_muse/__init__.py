"""The adapter for Muse Code. Its hooks and transcripts are as other tools have recorded them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory.adapters.helpers import has_users_text, json_or_none, text_at
from fleet_memory.plugin import transcripts as said
from fleet_memory_muse import stores

_DIALECT = plugin.COMMON_DIALECT._replace(
    context_cap=10_000,
    tools=(
        plugin.Tool(r"(?:muse\.)?(?:bash|Bash|shell|exec_command)", "run", ("command", "cmd")),
        plugin.Tool(r"(?:muse\.)?read_file", "read", ("path",)),
        plugin.Tool(r"(?:muse\.)?(?:write_file|edit_file)", "edit", ("path",)),
        plugin.Tool(r"(?:muse\.)?(?:web_|browser)\w*", "fetch", ("url",)),
        plugin.Tool(r"(?:muse\.)?subagent_\w+", "subagent"),
        plugin.Tool(r"\S*fleetmem[_.:]+(memory_[a-z]+)", "own"),
        plugin.Tool(r"mcp[_.:]+(.+)(?:__|[.:]).+", "server"),
    ),
    session_variable="MUSE_SESSION_ID",
    shell_variable="MUSE_TOOL_USE_ID",  # not every version gives a shell the session's id
    reports_calls=True,
    replies=plugin.Replies(
        refusal=plugin.COMMON_REFUSAL, cap_bytes=14_000
    ),  # more is dropped whole and silently
    process=plugin.Process(starts_in_project=False),
)
_STREAMS = ("output", "stdout", "stderr")
_OFF_VARIABLE = "MUSE_EXPERIMENTAL_MEMORY"
_EXPORT_LINE = f"export {_OFF_VARIABLE}=0"


class MuseTranscripts(said.Transcripts):
    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        for file in root.glob("*/*/*/*/session.jsonl"):
            yield said.Transcript(file, file.parent.name)

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        return root.glob(f"*/*/*/{session}/session.jsonl")

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        about = (text_at(record, "id"), _time(record.get("recorded_at")))
        match record.get("payload"):
            case dict(intent) if record.get("payload_type") == "runtime.user_intent.accepted":
                yield said.Said("user", said.text_in(intent.get("refill_blocks")), *about)
            case {"record": {"workspace_root": str(folder)}}:
                yield said.About(folder=folder)
            case {"event": {"kind": "started", "prompt": str(text)}}:  # older versions have no more
                yield said.Said("user", said.without_blocks(text, "runtime_info").strip(), *about)
            case {"event": {"kind": "assistant_message_committed", "text": str(text)}}:
                yield said.Said("assistant", text, *about)
            case {"event": {"kind": "assistant_tool_calls_committed", "tool_calls": list(calls)}}:
                for call in calls:
                    call_id = str(call.get("call_id"))
                    yield from said.tool_events(_DIALECT, call_id, call["name"], call.get("args"))
            case {"event": {"kind": "tool_result_batch_committed", "results": list(results)}}:
                for result in results:
                    call_id, output = str(result.get("tool_call_id")), text_at(result, "text")
                    has_failed = bool(re.search(r'"exit_code":\s*-?[1-9]', output))
                    yield said.ToolResult(call_id, has_failed, len(output), _printed(output))
            case {"event": {"kind": "terminal"}}:
                yield said.TurnEnded()


def _printed(result: str) -> str:
    """Return what a command printed, which its result has in JSON beside the exit code."""
    told = json_or_none(result) if '"exit_code"' in result else None
    if not (isinstance(told, dict) and told.keys() & _STREAMS):
        return result
    return "\n".join(filter(None, (text_at(told, key) for key in _STREAMS)))


def _time(recorded: Any) -> str:
    if not isinstance(recorded, int | float):
        return str(recorded or "")
    for per_second in (1, 10**3, 10**6, 10**9):  # it may be in seconds, or down to nanoseconds
        if 0 <= recorded <= 10**11 * per_second:
            return datetime.fromtimestamp(recorded / per_second, UTC).isoformat()
    return ""


class Muse(plugin.Agent):
    name = "muse"
    title = "Muse Code"
    program = "muse"
    instruction_files = (
        plugin.InstructionFiles("AGENTS.md", is_users=True),
        plugin.InstructionFiles(".agents/AGENTS.md"),
    )
    index_file = plugin.IndexFile("MEMORY.md", lines=200, characters=25_000)
    passed_variables = ("HOME", "PATH")
    dialect = _DIALECT
    transcripts = MuseTranscripts()
    lacks = ("command inside the agent", "line for you at a turn's end", "standalone launch")

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        root = (machine.folder("XDG_CONFIG_HOME") or machine.home / ".config") / "muse"
        data = (machine.folder("XDG_DATA_HOME") or machine.home / ".local/share") / "muse"
        loaded = next(iter(_instruction_files(root, machine.home)), root / "AGENTS.md")
        paths = {"data": data, "transcripts": data / "sessions", "instructions": loaded}
        return plugin.Profile(root, machine.home, {name: str(path) for name, path in paths.items()})

    def find_program(self, machine: plugin.Machine) -> Path | None:
        usual = machine.home / ".local/bin/muse"
        return machine.which("muse") or (usual if os.access(usual, os.X_OK) else None)

    def is_installed(self, machine: plugin.Machine) -> bool:
        return super().is_installed(machine) or os.path.isdir(self.profile(machine).details["data"])

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        settings = profile.root / "settings.json"
        # Muse turns all its servers off when it finds both spellings.
        legacy = _server_tables(settings) == ["mcp_servers"]
        server = {
            "transport" if legacy else "type": "stdio",
            **wiring.server_entry,
            "mode": "optional",  # else a server that fails to start aborts the run
        }
        events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop", "SessionEnd")
        hooks = [plugin.Append(("hooks", event), wiring.hook_group(event)) for event in events]
        servers = "mcp_servers" if legacy else "mcpServers"
        entry = plugin.Entry((servers, wiring.server_name), server)
        lock = plugin.AgentLock(profile.root / ".settings.json.lock", "flock")
        yield plugin.NoteFile(Path(profile.details["instructions"]), wiring.note)
        version = plugin.Default(("schema_version",), 1)
        yield plugin.ConfigFile(settings, [version, entry, *hooks], lock)

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        yield plugin.Loaded(Path(place.profile.details["instructions"]))
        names = ("AGENTS.md", "CLAUDE.md", ".agents/AGENTS.md", ".claude/CLAUDE.md")
        for folder in place.from_root if self.trusts(place) else ():
            yield from plugin.first_of(folder, *names)

    def trusts(self, place: plugin.Place) -> bool:
        file = place.profile.root / "trust.json"
        folders = reversed(place.from_root)
        decisions = (
            plugin.read_config(file, "projects", str(each), "decision") for each in folders
        )
        return next(filter(None, decisions), "") == "trusted"

    def launch(self, request: plugin.LaunchRequest) -> plugin.LaunchPlan:
        prompt = request.index if request.standalone else ""
        limits = request.all_that_needs_config()
        return plugin.LaunchPlan(request.args, {_OFF_VARIABLE: "0"}, prompt, limits)

    def note_stores(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        return stores.find(Path(profile.details["data"]) / "memory", folders)

    def watched_folders(self, profile: plugin.Profile) -> Iterable[Path]:
        return [Path(profile.details["data"]) / "memory"]

    def remarks(self, profile: plugin.Profile, moment: plugin.Moment) -> Iterable[plugin.Attention]:
        if moment == "off":
            message = f"If you added `{_EXPORT_LINE}` to your shell for Muse Code, remove it."
        else:
            step = f"Start it with `fleet-memory run muse`, or add `{_EXPORT_LINE}` to your shell."
            message = f"Muse Code's own memory goes off only by a variable. {step}"
        return [plugin.Attention("launch_environment", message)]

    def problems(
        self, profile: plugin.Profile, folders: Sequence[Path]
    ) -> Iterable[plugin.Attention]:
        settings = profile.root / "settings.json"
        noted = Path(profile.details["instructions"])
        loaded, *hidden = _instruction_files(profile.root, profile.user_home) or [noted]
        if loaded != noted:
            message = f"Muse Code now loads {loaded}, which lacks our note. Run `fleet-memory on`."
            yield plugin.Attention("instructions", message)
        elif not has_users_text(loaded) and any(map(has_users_text, hidden)):
            message = "holds only our note, and hides your own instructions from Muse Code."
            step = "Run `fleet-memory off`, then `on`."
            yield plugin.Attention("instructions", f"{loaded} {message} {step}")
        if len(_server_tables(settings)) == 2:
            message = "has both mcpServers and mcp_servers, so Muse Code starts no server."
            step = "Move the entries of mcp_servers into mcpServers."
            yield plugin.Attention("rejected", f"{settings} {message} {step}")


def _instruction_files(root: Path, home: Path) -> list[Path]:
    """Return the instruction files that exist, in Muse's order of preference.

    Only the first is loaded, so creating an earlier one would hide it.
    """
    candidates = [root / "AGENTS.md", root / "CLAUDE.md"]
    candidates += [home / ".claude/CLAUDE.md", home / ".codex/AGENTS.md"]
    return [path for path in candidates if os.path.exists(path)]


def _server_tables(settings: Path) -> list[str]:
    return [
        key
        for key in ("mcpServers", "mcp_servers")
        if plugin.read_config(settings, key) is not None
    ]


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Muse()]
