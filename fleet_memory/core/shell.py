"""Splitting a shell command line into the programs that it runs, as agents usually write them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

_WRAPPERS = {"sudo", "env", "time", "timeout", "nohup", "nice", "xargs", "command", "exec", "watch"}
_WRAPPERS |= {"if", "then", "else", "elif", "while", "until", "do", "!", "{", "uv", "uvx", "npx"}
_WRAPPERS |= {"poetry", "pipx", "run", "stdbuf", "busybox"}
SHELLS = {"sh", "bash", "zsh", "dash", "fish", "eval"}


_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|(?<!\\)`([^`]*)`")


_SINGLE_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*")|'[^']*'""")


_HERE_DOCUMENT = re.compile(r"""(<<-?\s*['"]?(\w+)['"]?[^\n]*)\n(.*?)\n\s*\2\b""", re.DOTALL)


_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*'|\\.)|(?<![^\s;&|(])#[^\n]*""", re.DOTALL)


_SEPARATORS = set(";&|()\n")


DEEPEST = 5


_CONTAINERS = {"docker", "podman", "kubectl"}


_WRAPPERS_VALUE = {"-u", "-g", "-I", "-s", "-k", "-d", "--with", "--from", "--python", "--project"}


def _here_documents(command: str) -> Iterator[re.Match[str]]:
    """Yield the command's here-documents. An unclosed `<<` is skipped without a scan to the end."""
    last_start = {found[1]: found.start() for found in re.finditer(r"\n[ \t]*(\w+)", command)}
    end = 0
    for opening in re.finditer(r"""<<-?\s*['"]?(\w+)""", command):
        can_close = opening.start() >= end and last_start.get(opening[1], 0) >= opening.end()
        if can_close and (found := _HERE_DOCUMENT.match(command, opening.start())):
            end = found.end()
            yield found


def _simple_commands(line: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()\n<>")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        tokens = re.findall(r"""[;&|()\n]|[^\s;&|()'"]+""", line)
    words: list[str] = []
    is_redirected = False
    for token in [*tokens, ";"]:
        if token and set(token) <= _SEPARATORS | {"<", ">"}:
            is_redirected = token[-1] in "<>" or token in (">&", "<&")
            if not is_redirected:
                yield words
                words = []
        elif is_redirected:
            is_redirected = False
        else:
            words.append(token)


def _strip_wrappers(words: list[str]) -> list[str]:
    """Return the command's words from the real program on, skipping wrappers such as `sudo`."""
    for at, word in enumerate(words):
        program, rest = os.path.basename(word), words[at + 1 :]
        if program == "command" and rest[:1] in (["-v"], ["-V"]):
            break
        if program == "find":
            return _strip_wrappers(rest[rest.index("-exec") + 1 :]) if "-exec" in rest else []
        if program in _CONTAINERS:
            starts = (n for n, each in enumerate(rest) if each in (*SHELLS, "curl", "wget"))
            return rest[next(starts, len(rest)) :]
        is_an_option = at > 0 and (word[:1] in "-0123456789" or words[at - 1] in _WRAPPERS_VALUE)
        if not (program in _WRAPPERS or is_an_option or re.match(r"\w+=", word)):
            return words[at:]
    return []


class CommandLine(NamedTuple):
    commands: list[list[str]]
    """The words of each simple command, from its real program on."""
    substituted: list[str]
    """The command lines inside `$(...)` and backticks."""
    here_documents: list[str]


def parse_line(command: str) -> CommandLine:
    # A here-document is text, unless a shell or an interpreter is given it.
    documents = list(_here_documents(command))
    cuts = [0, *(at for found in documents for at in (found.end(1), found.end())), len(command)]
    outside = "".join(command[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    line = _COMMENT.sub(r"\1", outside).replace("\\\n", " ")
    expanded = [found[3] for found in documents if not re.match(r"""<<-?\s*['"]""", found[1])]
    texts = (_SINGLE_QUOTED.sub(r"\1", line), *expanded)
    return CommandLine(
        list(filter(None, map(_strip_wrappers, _simple_commands(line)))),
        [found[1] or found[2] or "" for text in texts for found in _SUBSTITUTION.finditer(text)],
        [found[3] for found in documents],
    )


def commands_in(command: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield each simple command, also those that are substituted or handed to another shell."""
    line = parse_line(command)
    inner = line.substituted
    for program, *arguments in line.commands:
        yield [program, *arguments]
        if os.path.basename(program) in SHELLS:
            scripts = [each for each in arguments if not each.startswith("-")]
            inner += [" ".join(scripts)] if scripts else line.here_documents
    for each in inner if depth < DEEPEST else ():
        yield from commands_in(each, depth + 1)
