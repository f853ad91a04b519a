"""The adapter for Cursor, its editor and its CLI."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fleet_memory import plugin
from fleet_memory.plugin import transcripts as said

_EVENTS = (
    plugin.Event("sessionStart", plugin.HookEvent.SESSION_START),
    plugin.Event("beforeSubmitPrompt", plugin.HookEvent.PROMPT),
    plugin.Event("beforeShellExecution", plugin.HookEvent.BEFORE_TOOL, tool="Shell"),
    plugin.Event("beforeMCPExecution", plugin.HookEvent.BEFORE_TOOL, tool="MCP:", adds_server=True),
    plugin.Event("preToolUse", plugin.HookEvent.BEFORE_TOOL),
    plugin.Event("postToolUse", plugin.HookEvent.AFTER_TOOL),
    plugin.Event("postToolUseFailure", plugin.HookEvent.AFTER_TOOL),
    plugin.Event("stop", plugin.HookEvent.TURN_END),
    plugin.Event("preCompact", plugin.HookEvent.COMPACTION),
    plugin.Event("sessionEnd", plugin.HookEvent.SESSION_END),
)
_FIELDS: plugin.Fields = {
    "session_id": ["conversation_id", "session_id"],
    "cwd": ["workspace_roots"],
    "prompt_id": ["generation_id"],
    "server": ["mcp_server_name", "url", "command"],
    "output": ["tool_output"],
    "error": ["error_message"],
    "headless": ["is_background_agent"],
}
_OUR_SERVER = (
    r"fleetmem|/bin/sh(?: .*fleet-memory.*)?|(?:.*\\)?fleet-memory(?:-launcher\.exe)?(?: .*)?"
)
"""It names a server by its name, or by its command."""
_DIALECT = plugin.Dialect(
    context_path=("additional_context",),
    context_cap=10_000,
    events=_EVENTS,
    fields=plugin.COMMON_FIELDS | _FIELDS,
    tools=(
        plugin.Tool("Shell", "run", ("command",)),
        plugin.Tool("Read", "read", ("file_path", "path")),
        plugin.Tool("Write|StrReplace|Delete", "edit", ("file_path", "path")),
        plugin.Tool("WebFetch", "fetch", ("url",)),
        plugin.Tool("WebSearch", "fetch"),
        plugin.Tool("Task", "subagent"),
        plugin.Tool(f"MCP:(?:{_OUR_SERVER})?/(memory_[a-z]+)", "own"),
        plugin.Tool("MCP:(.*)/[^/]*", "server"),
    ),
    shell_variable="CURSOR_AGENT",
    reports_calls=True,
    replies=plugin.Replies(
        refusal=plugin.Verdict(
            reason_path=("agent_message",), mark_path=("permission",), mark="deny"
        ),
        recalls_after_tool=True,
        compaction_drops_index_since="0",
        skips_empty_prompts=True,
    ),
    failures=plugin.Failures(in_output=r'"exitCode":\s*-?[1-9]'),
    process=plugin.Process(
        folder_variables=("CURSOR_PROJECT_DIR",),
        starts_in_project=False,
        signature_fields=("cursor_version",),
        signature_variables=("CURSOR_VERSION",),
    ),
)
_ATTACHED = re.compile(r'<\w{1,30} path="([^"\n]{1,1000})"')
_QUERY = re.compile(r"<user_query>(.*?)(?:</user_query>|\Z)", re.DOTALL)
_WORKSPACE = "${workspaceFolder}"
# The shell and MCP have hooks of their own.
_MATCHERS = {
    "preToolUse": {"matcher": "Read|Write|StrReplace|Delete|WebFetch|WebSearch|Task"},
    "postToolUse": {"matcher": "Shell|Read|Write|StrReplace"},
    "postToolUseFailure": {"matcher": "Shell"},
}


class CursorTranscripts(said.Transcripts):
    """A line has a role and content blocks, but no time or id."""

    gives_evidence = False  # its hooks do

    def roots(self, profile: plugin.Profile) -> Iterable[Path]:
        return [profile.transcript_root, profile.root]

    def all_in(self, root: Path, folders: Sequence[Path]) -> Iterable[said.Transcript]:
        by_slug: dict[str, list[Path]] = {}
        for folder in folders:
            by_slug.setdefault(_letters_and_digits(str(folder)), []).append(folder)
        for project in root.glob("projects/*"):
            fitting = by_slug.get(_letters_and_digits(project.name), [])
            folder_name = str(fitting[0]) if len(fitting) == 1 else ""
            for file in project.glob("agent-transcripts/**/*.jsonl"):
                parent = file.parents[1].name if file.parent.name == "subagents" else ""
                yield said.Transcript(file, file.stem, parent, folder_name)

    def events(self, record: Mapping[str, Any]) -> Iterator[said.Event]:
        match record:
            case {"role": "user" | "assistant" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    match block:
                        case {"type": "text", "text": str(text)} if role == "user":
                            # Around the query stands the context that Cursor attached.
                            yield said.Said("user", "\n".join(_QUERY.findall(text)) or text)
                            yield from map(said.WorkedIn, _ATTACHED.findall(text))
                        case {"type": "text", "text": str(text)}:
                            yield said.Said("assistant", text)
                        case {"type": "tool_use", "name": str(name)}:
                            call = str(block.get("id") or "")
                            yield said.ToolUse(call, name)
                            yield from _of_input(name, block.get("input"), call)


def _of_input(tool: str, given: Any, call: str) -> Iterator[said.Event]:
    yield from said.paths_given(tool, given)
    match given:
        case {"command": str(command)}:
            yield said.Ran(command, said.folder_given(given), call)


def _letters_and_digits(path: str) -> str:
    """Return only a path's ASCII letters and digits, to match it with Cursor's folder names.

    How Cursor turns a path into a name is not documented, beyond dropping punctuation.
    """
    return re.sub("[^a-z0-9]", "", path.lower())  # a drive comes in either case


class Cursor(plugin.Agent):
    name = "cursor"
    title = "Cursor"
    instruction_files = (
        plugin.InstructionFiles(".cursorrules"),
        plugin.InstructionFiles(
            ".cursor/rules/**/*.mdc", paths_key="globs", always_key="alwaysApply"
        ),
    )
    program = "cursor-agent"
    transcripts = CursorTranscripts()
    dialect = _DIALECT
    windows_shell = "powershell"
    lacks = ("command inside the agent", "line for you at a turn's end", "standalone launch")

    def profile(self, machine: plugin.Machine) -> plugin.Profile:
        moved = machine.folder("CURSOR_DATA_DIR")
        details = {"transcripts": str(moved)} if moved else {}
        return plugin.Profile(machine.home / ".cursor", machine.home, details)

    def config_edits(
        self, profile: plugin.Profile, wiring: plugin.Wiring
    ) -> Iterable[plugin.FileEdit]:
        # There is no note: user rules live in the account, so the tools' descriptions teach it.
        server = wiring.server_entry | {"args": [*wiring.server_args, "--project", _WORKSPACE]}
        entry = plugin.Entry(("mcpServers", wiring.server_name), server)
        yield plugin.ConfigFile(profile.root / "mcp.json", [entry])
        hooks = [
            plugin.Append(("hooks", event.name), _hook(wiring, event.name)) for event in _EVENTS
        ]
        yield plugin.ConfigFile(
            profile.root / "hooks.json", [plugin.Default(("version",), 1), *hooks]
        )

    def loaded_instructions(self, place: plugin.Place) -> Iterable[plugin.Loaded]:
        kinds = (*self.instruction_files, plugin.InstructionFiles("AGENTS.md"))
        yield from place.matching(kinds, [*place.from_root, *place.touched])
        yield from plugin.first_of(place.root, "CLAUDE.md")

    def config_variables(self, folder: Path) -> Mapping[str, str]:
        return {_WORKSPACE: str(folder)}


def _hook(wiring: plugin.Wiring, event: str) -> dict[str, str]:
    # Where it waits for a decision, a reply that is not JSON may count as a refusal.
    always = "{}" if event.startswith(("before", "pre")) else ""
    return {"command": wiring.hook_command(event, or_else=always)} | _MATCHERS.get(event, {})


@plugin.hookimpl
def fleet_memory_agents() -> Iterable[plugin.Agent]:
    return [Cursor()]
