"""Health probes: running the server and hooks in an agent's config as that agent would."""

import json
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fleet_memory.configedit.draft import read_config
from fleet_memory.configedit.edits import Append, ConfigFile, Entry, OwnFile
from fleet_memory.configedit.values import dotted, lookup, runs_us
from fleet_memory.core.errors import describe
from fleet_memory.core.hook_events import PROBE_FIELD, HookEvent
from fleet_memory.core.ids import new_id
from fleet_memory.core.redaction import complaint_in
from fleet_memory.core.shell_text import expand_variables
from fleet_memory.core.text import shorten
from fleet_memory.platform.home import HOME_VARIABLES
from fleet_memory.platform.launcher import NATIVE_LAUNCHER_NAME, PROGRAM_NAME
from fleet_memory.platform.programs import find_program, in_hook_shell, with_essentials
from fleet_memory.switch.agent_link import AgentLink

_TIMEOUT = 20
_INDEX_CALL = {"name": "memory_index", "_meta": {PROBE_FIELD: True}}
_HANDSHAKE = (
    {"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
    {"id": 3, "method": "tools/call", "params": _INDEX_CALL},
)


class _Failed(Exception):
    pass


def failed_probes(link: AgentLink, env: Mapping[str, str], folder: Path) -> Iterator[str]:
    """Run each server and hook that we registered, and yield a message for each that fails."""
    passed = link.agent.passed_variables
    kept = env if passed is None else (*passed, *HOME_VARIABLES * ("HOME" in passed))
    env = with_essentials({name: value for name, value in env.items() if name in kept})
    for file in link.edits:
        if isinstance(file, OwnFile) and runs_us(file.text):  # a plugin, which starts both itself
            try:
                _probe_server(link, link.wiring.server_entry, env, folder)
                _probe_hook(link, link.wiring.hook_command(HookEvent.SESSION_START), env, folder)
            except _Failed as failure:
                yield f"What {file.path} starts does not work: {failure}."
        if not isinstance(file, ConfigFile):
            continue
        for edit in file.edits:
            registered = read_config(file.path, *edit.path, has_comments=file.has_comments)
            try:
                if isinstance(edit, Entry) and runs_us(dict(edit.fields)):
                    _probe_server(link, registered, env, folder)
                elif isinstance(edit, Append) and runs_us(edit.item):
                    _probe_hook(link, registered, env, folder)
            except _Failed as failure:
                yield f"`{dotted(edit.path)}` in {file.path} does not work: {failure}."


def _probe_server(link: AgentLink, entry: Any, env: dict[str, str], folder: Path) -> None:
    match entry:
        case {"command": str(program), "args": list(args)}:
            if program == PROGRAM_NAME and not (program := str(find_program(program, env) or "")):
                raise _Failed(f"another system shares it, so it needs {PROGRAM_NAME} on PATH")
            command = [program, *map(str, args)]
        case _:
            raise _Failed("it is not registered")
    for placeholder, value in link.agent.config_variables(folder).items():
        command = [word.replace(placeholder, value) for word in command]
    extra = entry["env"] if isinstance(entry.get("env"), dict) else {}
    requests = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in _HANDSHAKE)
    replies = _run(link, command, env | {k: str(v) for k, v in extra.items()}, folder, requests)
    result = lookup(replies, (2, "result"))
    if not isinstance(result, dict) or result.get("isError"):
        said = lookup(result, ("content", 0, "text")) if result else None
        raise _Failed(f"its tools fail ({complaint_in(str(said or 'they gave no answer'))})")


def _probe_hook(link: AgentLink, registered: Any, env: dict[str, str], folder: Path) -> None:
    command = next((each for each in _texts(registered) if NATIVE_LAUNCHER_NAME in each), None)
    if command is None:
        raise _Failed("it is not registered")
    token = new_id()
    payload = json.dumps({PROBE_FIELD: token, "cwd": str(folder)})
    replies = _run(
        link, in_hook_shell(command, link.agent.windows_shell, env), env, folder, payload
    )
    if lookup(replies, (0, *link.agent.dialect.context_path)) != token:
        raise _Failed("its answer is not one that the agent reads")


def _run(link: AgentLink, command: list[str], env: dict[str, str], folder: Path, stdin: str) -> Any:
    if link.agent.expands_variables:
        command = [expand_variables(word, env) for word in command]
    cwd = folder if link.agent.dialect.process.starts_in_project else link.profile.user_home
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, input=stdin.encode(), capture_output=True, timeout=_TIMEOUT
        )
        replies = [json.loads(line) for line in done.stdout.splitlines()]
    except subprocess.TimeoutExpired:
        raise _Failed(f"it did not answer in {_TIMEOUT} s") from None
    except json.JSONDecodeError as error:
        raise _Failed(f"it said {shorten(error.doc, 200)!r}, which no agent can read") from None
    except (OSError, ValueError) as error:
        raise _Failed(describe(error)) from None
    if not replies:
        complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise _Failed(complaint_in(complaint) or "its command no longer exists, or said nothing")
    return replies


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
