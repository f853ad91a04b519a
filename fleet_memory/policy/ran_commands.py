"""Parsing a transcript's command once for all its readers."""

from weakref import WeakKeyDictionary

from fleet_memory.adapters.transcripts import Ran
from fleet_memory.core.shell import CommandLine, parse_line
from fleet_memory.platform.terminal import has_windows_shells

# Weak, so that no command's text outlasts its event in the worker.
_PARSED: WeakKeyDictionary[Ran, CommandLine] = WeakKeyDictionary()


def parsed_command(ran: Ran) -> CommandLine:
    if not (parsed := _PARSED.get(ran)):
        parsed = _PARSED[ran] = parse_line(ran.command, has_windows_shells(ran.folder))
    return parsed
