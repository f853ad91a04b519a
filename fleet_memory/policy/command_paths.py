"""Which of a command line's words are paths that it uses, and which folders it reads through."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleet_memory.core.shell import CommandLine, Run, possible_paths
from fleet_memory.core.shell_syntax import Command, move

_LETTERS_WITH_A_VALUE = {
    "grep": "ABCDdefm",
    "rg": "ABCEMTdefgjmrt",
    "ag": "ABCGgmp",
    "ack": "ABCTmt",
    "fd": "EScdejot",
}
_OPTION_WITH_A_VALUE = re.compile(
    r"--(?:regexp|file|i?glob|type(?:-not|-add)?|include|exclude(?:-dir)?|ignore(?:-dir|-file)?"
    r"|(?:after-|before-)?context|max-[a-z]{1,9}|replace|sortr?|threads|extension|encoding)"
)
_RECURSIVE = re.compile(
    r"-[a-zA-Z]{0,9}[rR]|--(?:dereference-)?recursive|(?:--directories=)?recurse$"
)
_RUNS_ON_EACH = {"-exec", "-execdir", "-ok", "-x", "-X", "--exec", "--exec-batch"}
_TAKE_NAMES = {"xargs", "parallel", "read"}
_TAKE_FILES = {"cat", "grep", "cp", "foreach", "foreach-object", "%"}
"""What PowerShell lists and pipes into these is files, and not their names."""
_TAKE_PROSE = {"echo", "printf", "cat", "tee", "sed", "git", "gh", "fleet-memory", "apply_patch"}
"""A path inside their texts is only written down. Any other program may open it."""
_INNER_PATH = re.compile(
    r"""(?<=['"])[^'"\n*]{1,300}+(?=['"*])|(?:\b[A-Za-z]:(?=/))?[\w.~/@+-]++"""
)
_MOST_INNER_PATHS = 500


class CommandPaths(NamedTuple):
    """Each path is as the line's first folder sees it."""

    named: list[str]
    inner: list[str]
    """What may be a path inside a word or a script, as in `-v PATH:/w` or `open('PATH')`."""
    searched: list[tuple[list[str], str]]
    """For each search, its path operands, and the folder that it reads if it has none."""


def command_paths(line: CommandLine) -> CommandPaths:
    found = CommandPaths([], [], [])
    patterns: dict[int, list[str]] = {}
    # What `find` lists is read only if it is handed on, which a substitution or a pipe may do.
    is_substituted = any("$()" in (*each.words, *each.other_words) for each in line.commands)
    feeders, of_files = (
        {id(each) for run in line.runs if run.program in takers for each in _upstream(run.command)}
        for takers in (_TAKE_NAMES, _TAKE_FILES)
    )
    loops = (each for each in line.commands if each.words[:1] == ["for"])
    looped = [word for loop in loops for word in loop.words[3:]]
    for run in line.runs:
        program = "grep" if run.program.endswith("grep") else run.program
        is_a_twin = run.words[0] not in run.command.words
        if program == "find":
            feeders |= of_files & {id(run.command)} if is_a_twin else set()
            words = itertools.dropwhile({"-H", "-L", "-P"}.__contains__, run.words[1:])
            operands = list(itertools.takewhile(lambda word: word[:1] not in "-(!", words))
        elif program in _LETTERS_WITH_A_VALUE:
            sought, operands = _arguments(run.words[1:], program)
            patterns.setdefault(id(run.command), []).extend(() if is_a_twin else sought)
        else:
            continue
        if _reads_below(run, program, operands, is_substituted or id(run.command) in feeders):
            if any("$" in each for each in operands):
                operands, looped = [*operands, *looped], []  # once, or the work would multiply
            found.searched.append(_search_targets(run, operands))
    for command in line.commands:
        sought = patterns.get(id(command), [])
        for folder, word in possible_paths(command):
            if word not in sought and not word.startswith("/**"):  # that opens a comment
                found.named.append(move(folder, word))
        if command.words and id(command) not in patterns and command.words[0] not in _TAKE_PROSE:
            found.inner.extend(move(command.folder, each) for each in _inner_paths(command))
    return found._replace(inner=list(dict.fromkeys(found.inner))[:_MOST_INNER_PATHS])


def _arguments(words: Sequence[str], program: str) -> tuple[list[str], list[str]]:
    """Return a searcher's patterns and its path operands."""
    patterns, operands, rest, is_first_a_pattern = [], list[str](), iter(words), True
    for word in rest:
        if word == "--":
            operands += rest
        elif program == "fd" and word in _RUNS_ON_EACH:
            break
        elif not word.startswith("-"):
            operands.append(word)
        else:
            option, value = _option(word, _LETTERS_WITH_A_VALUE[program])
            value = next(rest, "") if value is None else value
            if program != "fd" and option in ("-e", "--regexp", "-f", "--file", "--files"):
                is_first_a_pattern = False
                patterns += [value] if option in ("-e", "--regexp") else []
    return (operands[:1], operands[1:]) if is_first_a_pattern else (patterns, operands)


def _option(word: str, letters: str) -> tuple[str, str | None]:
    """Return an option and its value, which is None if it is the next word."""
    if word.startswith("--"):
        option, _, value = word.partition("=")
        return option, None if _OPTION_WITH_A_VALUE.fullmatch(word) else value
    at = next((at for at, letter in enumerate(word) if letter in letters), 0)
    return (f"-{word[at]}", word[at + 1 :] or None) if at else (word, "")


def _reads_below(run: Run, program: str, operands: Sequence[str], is_handed_on: bool) -> bool:
    if program in ("find", "fd"):
        return is_handed_on or not _RUNS_ON_EACH.isdisjoint(run.words)
    if program == "grep":
        return any(map(_RECURSIVE.match, run.words))
    return bool(operands or run.prefix or not run.command.upstream)  # else it filters a pipe


def _search_targets(run: Run, operands: list[str]) -> tuple[list[str], str]:
    if not _TAKE_NAMES.isdisjoint(run.prefix) and (piped := run.command.upstream):
        operands = [*operands, *(piped.words[1:] if piped.words[:1] == ["echo"] else ())]
    *_, (folder, _) = possible_paths(run.command._replace(words=[*run.prefix, "."]))
    return [move(folder, each) for each in operands if each], folder


def _upstream(command: Command) -> Iterator[Command]:
    for _ in range(20):
        if not command.upstream:
            return
        yield (command := command.upstream)


def _inner_paths(command: Command) -> Iterator[str]:
    piped = command.upstream
    for text in (*command.words[1:], *command.inputs, *(piped.inputs if piped else ())):
        if "\\" in text and re.search(r"\b[A-Za-z]:\\|\.\.\\", text):
            text = re.sub(r"\\+", "/", text)
        for found in _INNER_PATH.findall(text) if "/" in text else ():
            yield from (each for each in {found, *found.split()} if "/" in each)
