"""Splitting a shell command line into the programs that it runs, as agents usually write them."""

from __future__ import annotations

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

SHELLS = {"sh", "bash", "zsh", "dash", "fish", "eval"}


_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|(?<!\\)`([^`]*)`")


_SINGLE_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*")|'[^']*'""")


_HERE_DOCUMENT = re.compile(r"""(<<-?\s*['"]?(\w+)['"]?[^\n]*)\n(.*?)\n\s*\2\b""", re.DOTALL)


_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*'|\\.)|(?<![^\s;&|(])#[^\n]*""", re.DOTALL)


_SEPARATORS = set(";&|()\n")


_LONGEST = 100_000
_MOST_INNER = 12
_KEYWORDS = {"if", "then", "else", "elif", "while", "until", "do", "!", "{"}
_WRAPPERS = {"sudo", "env", "time", "timeout", "nohup", "nice", "xargs", "command", "exec", "watch"}
_WRAPPERS |= {"uvx", "npx", "bunx", "stdbuf", "busybox", "eval"}
_RUNNERS = re.compile(
    r"uv|poetry|pipx|npm|pnpm|yarn|bundle|docker|podman|kubectl|find|python[\d.]*"
)
_INNER_MARKS = {"run", "exec", "dlx", "-exec", "-m"}
"""The word after which one of the `_RUNNERS` has another program's command."""


def _here_documents(command: str) -> Iterator[re.Match[str]]:
    """Yield the command's here-documents. An unclosed `<<` is skipped without a scan to the end."""
    last_start = {found[1]: found.start() for found in re.finditer(r"\n[ \t]*(\w+)", command)}
    end = 0
    for opening in re.finditer(r"""<<-?\s*['"]?(\w+)""", command):
        can_close = opening.start() >= end and last_start.get(opening[1], 0) >= opening.end()
        if can_close and (found := _HERE_DOCUMENT.match(command, opening.start())):
            end = found.end()
            yield found


def _simple_commands(line: str, redirected: list[str]) -> Iterator[list[str]]:
    """Yield each command's words, and add the targets of redirections to `redirected`."""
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
            redirected.append(token)
            is_redirected = False
        else:
            words.append(token)


class CommandLine(NamedTuple):
    commands: list[list[str]]
    """The words of each simple command."""
    substituted: list[str]
    """The command lines inside `$(...)` and backticks."""
    here_documents: list[str]
    redirected: list[str]
    """The files that it reads or writes by `<` and `>`."""


def parse_line(command: str, longest: int | None = None) -> CommandLine:
    """Parse a command line, or its first `longest` characters outside here-documents."""
    # A here-document is text, unless a shell or an interpreter is given it.
    documents = list(_here_documents(command))
    cuts = [0, *(at for found in documents for at in (found.end(1), found.end())), len(command)]
    outside = "".join(command[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    line = _COMMENT.sub(r"\1", outside[:longest]).replace("\\\n", " ")
    expanded = [found[3] for found in documents if not re.match(r"""<<-?\s*['"]""", found[1])]
    texts = (_SINGLE_QUOTED.sub(r"\1", line), *expanded)
    redirected: list[str] = []
    return CommandLine(
        list(filter(None, _simple_commands(line, redirected))),
        [found[1] or found[2] or "" for text in texts for found in _SUBSTITUTION.finditer(text)],
        [found[3] for found in documents],
        redirected,
    )


def flattened(command: str) -> tuple[list[list[str]], list[str]]:
    """Return every command that a line may run, inner ones too, and the targets of redirections.

    Behind a wrapper such as `sudo`, each word is taken for the start of a command.
    """
    commands: list[list[str]] = []
    redirected, lines, left = list[str](), [command], _LONGEST
    for text in lines:  # it grows
        if (left := left - 100) <= 0:
            break
        line = parse_line(text, left)
        own = [each for words in line.commands for each in _with_inner(words)]
        left -= sum(len(word) + 1 for words in line.commands for word in words)
        shells = [words[1:] for words in own if os.path.basename(words[0]) in SHELLS]
        scripts = [word for words in shells for word in words if not word.startswith("-")]
        lines += dict.fromkeys(
            [*line.substituted, *scripts, *(line.here_documents if shells else ())]
        )
        commands += own
        redirected += line.redirected
    return commands, redirected


def _with_inner(words: list[str]) -> list[list[str]]:
    words = list(
        itertools.dropwhile(lambda word: word in _KEYWORDS or re.match(r"\w+=", word), words)
    )
    program = os.path.basename(words[0]) if words else ""
    marks = (at for at, word in enumerate(words[:_MOST_INNER]) if at and word in _INNER_MARKS)
    if program in _WRAPPERS:
        first = 1
    elif _RUNNERS.fullmatch(program):
        first = next(marks, len(words)) + 1
    else:
        first = len(words)
    inner = (words[at:] for at in range(first, min(len(words), first + _MOST_INNER)))
    return [words, *(each for each in inner if not each[0].startswith("-"))] if words else []
