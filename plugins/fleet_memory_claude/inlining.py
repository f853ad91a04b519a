"""The shell commands that Claude Code runs by itself, to put their output into a prompt."""

import os
import re
from collections.abc import Iterator, Mapping
from glob import escape
from pathlib import Path
from typing import Any

from fleet_memory.adapters.helpers import runs_us, text_at
from fleet_memory.plugin import transcripts as said

_COMMAND = re.compile(r"<command-name>/?([^<]{1,200})</command-name>")
_ARGUMENTS = re.compile(r"<command-args>([^<]*)")
_SKILL = re.compile(r"Base directory for this skill: (.+)")
_INLINED = re.compile(r"!`([^`]+)`|```!(.*?)```", re.DOTALL)
_PLUGINS = ("plugins/cache/*/*/*/", "plugins/marketplaces/*/", "plugins/marketplaces/*/*/*/")
_HEARD_AS_PRINTED = ("SessionStart", "UserPromptSubmit")
_LARGEST_FILE = 1024 * 1024


def invoked_in(text: str, record: Mapping[str, Any]) -> Iterator[said.Event]:
    """Yield the slash commands, skills and MCP prompts that a message invokes.

    `text` is from a user's message, or from one that Claude Code wrote in their name.
    """
    folder, id_key = text_at(record, "cwd"), "parentUuid" if record.get("isMeta") else "uuid"
    turn = str(record.get("promptId") or record.get(id_key))
    if command := _COMMAND.search(text):
        if command[1].startswith("mcp__") or command[1].endswith("(MCP)"):
            yield said.Reading("server", re.split("__|:", command[1].removeprefix("mcp__"))[0])
        yield said.Invoked(command[1], folder, "".join(_ARGUMENTS.findall(text)), turn)
    if record.get("isMeta") and (skill := _SKILL.match(text)):
        yield said.Invoked(skill[1].strip(), folder, turn=turn)
    elif record.get("isMeta") and record.get("commandAuthors"):
        yield said.Invoked("", folder, turn=turn)  # the message has some command's output


def run_by_a_hook(attachment: Mapping[str, Any]) -> Iterator[said.Event]:
    command, output = text_at(attachment, "command"), text_at(attachment, "stdout")
    is_printed = attachment.get("hookEvent") in _HEARD_AS_PRINTED and attachment.get("content")
    if (is_printed or "additionalContext" in output) and not runs_us(command):
        is_an_address = command.startswith(("http://", "https://"))
        yield said.Reading("host", command) if is_an_address else said.Ran(command)


def definitions_of(invoked: said.Invoked, root: Path) -> list[str]:
    """Return the text of every command or skill file that could define what was invoked."""
    if os.path.isabs(invoked.name):
        files = [Path(invoked.name, "SKILL.md")]
    elif re.fullmatch(r"\w[\w.:-]*", invoked.name):
        name, here = escape(invoked.name.rpartition(":")[2]), Path(invoked.folder or root)
        patterns = (f"commands/**/{name}.md", f"skills/{name}/SKILL.md")
        bases = [(folder / ".claude", "") for folder in (here, *here.parents)]
        bases += [(root, inside) for inside in ("", *_PLUGINS)]
        files = [f for base, inside in bases for p in patterns for f in base.glob(inside + p)]
    else:
        return []
    usable = (f for f in files if f.is_file() and f.stat().st_size < _LARGEST_FILE)
    return [file.read_text("utf-8", "replace") for file in usable]


def commands_in(definition: str, arguments: str) -> list[str]:
    found = map("".join, _INLINED.findall(definition))
    return [command.replace("$ARGUMENTS", arguments or "$ARGUMENTS") for command in found]
