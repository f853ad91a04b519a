"""The adapter for pi. One extension adds the server, the note and the hooks."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory.plugin import transcripts as said
from fleet_memory_pi.one_shot import PiModel

_DIALECT = plugin.PLUGIN_DIALECT._replace(
    command="/fleet-memory",
    shell_variable="PI_CODING_AGENT",
    tools=(
        plugin.Tool("bash|powershell", "run", ("command",)),
        plugin.Tool("read", "read", ("path",)),
        plugin.Tool("write|edit", "edit", ("path",)),
        plugin.Tool("mcp__fleetmem__(memory_[a-z]+)", "own"),
        plugin.Tool("mcp__(.+)__.+", "server"),
        plugin.Tool(".*agent.*|task", "subagent"),
        # It has no such tool, but many extensions add one.
        plugin.Tool(".*(?:fetch|web|browse).*", "fetch", ("url",)),
    ),
)
_TYPED = "fleetMemoryTyped"
"""Where our extension notes what was typed, if a message holds something else."""
_EXIT_LINE = re.compile(r"(?m)^Command exited with code -?\d+\s*\Z")


class PiTranscripts(said.Transcripts):
    def roots(self, profile: plugin.Profile) -> Iterable[Path]:
        setting = str(plugin.read_config(profile.root / "settings.json", "sessionDir") or "")
        # A relative one is in each project, where a clone could bring sessions that nobody had.
        moved = filter(None, [plugin.full_path(setting, profile.user_home)])
        return [profile.transcript_root, *moved, profile.root / "sessions"]

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        files = (*root.glob("*_*.jsonl"), *root.glob("*/*_*.jsonl"))
        return [said.Transcript(file, file.stem.partition("_")[2]) for file in files]

    def of_session(self, root: Path, session: str) -> Iterable[Path]:
        return [*root.glob(f"*/*_{session}.jsonl"), *root.glob(f"*_{session}.jsonl")]

    def typed(self, prompt: str) -> str:
        return said.without_blocks(prompt, "skill|file")

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        # An id is short, and unique only within its file and that file's forks.
        at = record.get("timestamp")
        about = (f"{record.get('id')} {at}", str(at or ""))
        match record:
            case {"type": "session", "cwd": str(folder)}:
                parent = Path(str(record.get("parentSession") or "")).stem.partition("_")[2]
                yield said.About(("fork",) if parent else (), parent, folder)
            case {"message": {"role": "user", "content": content} as message}:
                text = said.text_in(content)
                yield said.Said("user", self.typed(str(message.get(_TYPED, text))), *about)
                yield from map(said.WorkedIn, re.findall(r'<file name="([^"\n]{1,1000})"', text))
            case {"message": {"role": "assistant", "content": list(parts)} as message}:
                yield said.Said("assistant", said.text_in(parts), *about)
                if message.get("stopReason") == "error":
                    yield said.refusal(message.get("errorMessage"), about[1])
                elif message.get("stopReason") == "aborted":
                    yield said.TurnEnded(is_interrupted=True)
                for part in (each for each in parts if each.get("type") == "toolCall"):
                    call_id, given = str(part["id"]), part.get("arguments")
                    yield from said.tool_events(_DIALECT, call_id, part["name"], given)
            case {"message": {"role": "toolResult", "toolCallId": str(call_id)} as result}:
                output = said.text_in(result.get("content"))
                printed = _EXIT_LINE.sub("", output).removeprefix("(no output)")
                yield said.ToolResult(call_id, bool(result.get("isError")), len(output), printed)
                is_a_report = _DIALECT.tool(str(result.get("toolName"))).kind == "subagent"
                if is_a_report and output and not result.get("isError"):
                    yield said.Reported(output)
            case {"type": "compaction", "summary": str(text)}:
                yield said.Summarised(text)
            case {"message": {"role": "bashExecution", "command": str(command)}}:
                yield said.Ran(command)
        if "parentId" in record:  # the latest entry's ancestors are the session
            yield said.Rewound(after=str(record["parentId"] or ""))
            yield said.Placed(str(record.get("id")))


class Pi(plugin.PluginAgent):
    name = "pi"
    title = "pi"
    program = "pi"
    versions = plugin.Versions("0.99.0", "1.11.0", "@earendil-works/pi-coding-agent")
    instruction_files = (plugin.InstructionFiles("AGENTS.md", is_users=True),)
    transcripts = PiTranscripts()
    dialect = _DIALECT
    plugin_path = "extensions/fleet-memory.js"
    plugin_body = resources.files(__name__) / "extension.js"

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        root = machine.folder("PI_CODING_AGENT_DIR") or machine.home / ".pi/agent"
        sessions = machine.folder("PI_CODING_AGENT_SESSION_DIR") or root / "sessions"
        return plugin.Profile(root, machine.home, {"transcripts": str(sessions)})

    def is_installed(self, machine: plugin.Machine) -> bool:
        return os.path.isdir(self.profile(machine).root)  # other programs are named `pi` too

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        names = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")
        for folder in (place.profile.root, *place.from_top):
            yield from plugin.first_of(folder, *names)
        yield from plugin.first_of(place.profile.root, "APPEND_SYSTEM.md")

    def load_plugin(self, request: plugin.LaunchRequest, file: Path) -> plugin.LaunchPlan:
        return plugin.LaunchPlan(["-e", str(file), *request.args])


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Pi()]


@plugin.hookimpl
def fleet_memory_text_model(setting: str, machine: plugin.Machine) -> plugin.TextModel | None:
    return PiModel.named(setting, machine)
