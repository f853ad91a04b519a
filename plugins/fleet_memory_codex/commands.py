"""Shell commands and their outcomes, in the forms that Codex's versions have recorded."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fleet_memory.adapters.helpers import json_or_none, of_file_url, program_name, text_at
from fleet_memory.plugin import transcripts as said

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Original token count|Total output lines)\b.*\n)+"
    r"Output:\n?"
)
_SETTING_THE_ENCODING = r"\A(?:try \{ )?\[Console\]::OutputEncoding=.*\n"
_EXIT_CODE = re.compile(r"(?m)^(?:Exit code:|Process exited with code) (-?\d+)")
_DID_NOT_RUN = re.compile(
    r"Command blocked by|(?:exec command )?rejected by user|exec_command failed|execution error:"
    r"|approval policy is|(?:Wall time: .*\n)?aborted\b|`.{1,2000}` rejected: "
)


def command_line(words: Sequence[Any]) -> str:
    """Return a command as the model wrote it, without the shell that Codex runs it in."""
    match words:
        case [str(shell), *_, "-c" | "-lc" | "-Command" | "/c", str(line)]:
            if program_name(shell) in ("sh", "bash", "zsh", "pwsh", "powershell", "cmd"):
                return re.sub(_SETTING_THE_ENCODING, "", line)
    return shlex.join(map(str, words))


def execution_events(call: str, ended: Mapping[str, Any]) -> Iterator[said.Event]:
    """Yield a command that has ended. Of one that a script ran, this is the only outcome."""
    if isinstance(words := ended.get("command"), list):
        folder = text_at(ended, "cwd")
        folder = of_file_url(folder) if folder.startswith("file:") else folder
        is_the_users = ended.get("source") == "user_shell"
        yield said.Ran(command_line(words), folder, "" if is_the_users else call)
        has_failed = bool(ended.get("exit_code")) or ended.get("status") in ("failed", "declined")
        yield said.ToolResult(call, has_failed, output=text_at(ended, "aggregated_output"))


def result_of(call: str, output: Any) -> Iterator[said.ToolResult]:
    """Yield what a tool answered, unless it says that its command is still running."""
    text, size = said.text_in(output), len(str(output))
    if header := _HEADER.match(text):
        if "Process running" not in header[0]:
            code = _EXIT_CODE.search(header[0])
            has_failed = bool(code and int(code[1]))
            yield said.ToolResult(
                call, has_failed, size, text[header.end() :] if has_failed else ""
            )
        return
    match json_or_none(text) if text.startswith('{"output"') else None:
        case {"output": str(printed), "metadata": {"exit_code": int(exit_code)}} if exit_code:
            yield said.ToolResult(call, True, size, printed)
        case _:
            has_failed = bool(_DID_NOT_RUN.match(text))
            yield said.ToolResult(call, has_failed, size, text if has_failed else "")
