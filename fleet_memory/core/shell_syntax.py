"""Splitting shell text into simple commands, in one pass and without recursion.

Hooks import this, so it is ours: the shell parsers on PyPI are slow to load, or refuse the
half-valid text that models write.
"""

import bisect
import posixpath
import re
from typing import NamedTuple

from fleet_memory.core.paths import is_absolute

_IN_ANY_TEXT = r"""
    (?P<continuation>\\\r?\n) | (?P<escaped>\\.) | (?P<open>\$\(|`)
    | (?P<variable>\$\w+|\$\{\w+\})"""
_QUOTED = re.compile(rf"""{_IN_ANY_TEXT} | (?P<double>") | (?P<plain>[^\\$`"]+|.)""", re.X | re.S)
_UNQUOTED = re.compile(
    rf"""(?P<last_part>(?!\#)[^\s'"\\$`()<>;&|]++)[^\S\n]+
    | (?P<space>[^\S\n]+) | {_IN_ANY_TEXT} | (?P<double>")
    | '(?P<single>[^']*)'? | \$'(?P<ansi>(?:\\.|[^'\\])*+)'?
    | (?P<subshell>[<>]?\() | (?P<close>\))
    | <<-?[ \t]*(?P<delimiter>['"\\]?[\w.-]+)['"]?
    | (?P<redirect>\d?(?:<<<|[<>]&|>\||>>|[<>])|&>>?)
    | (?P<separator>\|\||\|&?|[;&\n])
    | (?P<plain>[^\s'"\\$`()<>;&|]+|.)""",
    re.X | re.S,
)
_LONE_WORD = re.compile(r"^[ \t]*([\w.-]+)[ \t\r]*(?:$|(?=\)))", re.M)
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.S)
_LONGEST_PATH = 4_096


class Command(NamedTuple):
    words: list[str]
    """The program and its arguments, unquoted. Empty if it only assigns or redirects."""
    folder: str
    """Where `cd` has led. It may be relative, or begin with `~`."""
    other_words: list[str]
    """The targets of its redirections, and the values that it assigns."""
    inputs: list[str]
    """Its here-documents and here-strings."""
    variables: list[str]
    """What it assigns, each as `NAME=value`."""
    upstream: "Command | None" = None
    """The command that is piped into it."""


def move(folder: str, to: str) -> str:
    """Return the path `to` as seen from a folder. One that begins with `~` stays as it is."""
    return to if to.startswith("~") or is_absolute(to) else posixpath.join(folder, to)


def split_commands(text: str, folder: str = "") -> list[Command]:
    """Return the simple commands of a script, with those in subshells and substitutions."""
    return split_script(text, folder)[0]


def split_script(text: str, folder: str = "") -> tuple[list[Command], str]:
    """Return what `split_commands` does, and where the script's `cd`s have led at its end."""
    return Scanner(text).scan(folder)


class Shell:
    """One shell or subshell, and the command that it is in the middle of."""

    def __init__(self, folder: str, closer: str = "", is_text: bool = False) -> None:
        self.folders, self.closer = [folder], closer
        self.is_text = self.is_quoted = is_text
        self.word: list[str] | None = None
        self.target: list[str] | None = None
        """Where the word goes, if it follows a redirection."""
        self.command = Command([], folder, [], [], [])


class Scanner:
    """It reads sh. Another shell's is made by changing its tokens and what is done with them."""

    quoted, unquoted = _QUOTED, _UNQUOTED
    keywords = frozenset(
        ("if", "then", "else", "elif", "while", "until", "do", "!", "{", "export", "local")
    )
    known: tuple[tuple[str, str], ...] = (("HOME", "~"), ("USERPROFILE", "~"), ("PWD", "."))

    def __init__(self, text: str) -> None:
        self._text = text
        self._commands: list[Command] = []
        self._variables = dict(self.known)
        self._awaited: list[tuple[str, Command]] = []
        """The here-documents that begin on the next line."""
        self._lone_words: dict[str, list[tuple[int, int]]] | None = None
        self._expanded: list[tuple[int, int, str]] = []
        """The spans and folders of the here-documents in which substitutions are run."""

    def scan(self, folder: str) -> tuple[list[Command], str]:
        self._scan(0, len(self._text), shell := Shell(folder))
        self._lone_words = {}  # a here-document in one of these is read as commands
        for start, end, inner_folder in self._expanded:
            self._scan(start, end, Shell(inner_folder, is_text=True))
        return self._commands, shell.folders[-1]

    def name_of(self, variable: str) -> str:
        return variable.strip("${}")

    def settle(self, command: Command) -> None:
        """Respell a whole command, before it is looked at for a change of folder."""

    def _scan(self, at: int, end: int, first: Shell) -> None:
        text, shells = self._text, [first]
        while at < end:
            shell = shells[-1]
            token = (self.quoted if shell.is_quoted else self.unquoted).match(text, at, end)
            assert token and token.lastgroup
            kind, value, at = token.lastgroup, token[token.lastgroup], token.end()
            if kind == "last_part":  # of a word, with the space after it: most of any script
                self.add(shell, value)
                self._end_word(shell)
            elif kind == "space":
                self._end_word(shell)
            elif kind == "plain" and (value[0] != "#" or shell.word is not None or shell.is_quoted):
                self.add(shell, value)
            elif kind == "plain":  # a comment
                at = end if (newline := text.find("\n", at, end)) < 0 else newline
            elif value == shell.closer and kind in ("open", "close") and not shell.is_quoted:
                self.end_command(shells.pop())
            elif kind in ("open", "subshell"):
                if kind == "subshell" and value == "(":
                    self.end_command(shell)
                else:
                    self.add(shell, "$()")
                shells.append(Shell(shell.folders[-1], "`" if value == "`" else ")"))
            elif kind in ("separator", "close"):
                self.end_command(shell, is_piped=value in ("|", "|&"))
                at = self._skip_here_documents(at) if value == "\n" else at
            else:
                self.take(shell, kind, value)
        for shell in reversed(shells):
            self.end_command(shell)

    def take(self, shell: Shell, kind: str, value: str) -> None:
        if kind == "single":
            self.add(shell, value)
        elif kind in ("redirect", "delimiter"):
            self._end_word(shell)
            if kind == "redirect":
                shell.target = shell.command.inputs if value == "<<<" else shell.command.other_words
            else:
                self._awaited.append((value, shell.command))
        elif kind == "double":
            shell.is_quoted = shell.is_text or not shell.is_quoted
            self.add(shell, "")
        elif kind == "escaped":
            self.add(shell, value if shell.is_quoted and value[1] not in '"$`\\' else value[1])
        elif kind == "ansi":
            self.add(shell, value.replace("\\n", "\n").replace("\\'", "'"))
        elif kind == "variable":
            self.add(shell, self._variables.get(self.name_of(value), value))

    def add(self, shell: Shell, part: str) -> None:
        if not shell.is_text:
            shell.word = shell.word or []
            shell.word.append(part)

    def _end_word(self, shell: Shell) -> None:
        if shell.word is None:
            return
        word, command, target = "".join(shell.word), shell.command, shell.target
        shell.word = shell.target = None
        if target is not None:
            target.append(word)
        elif command.words:
            command.words.append(word)
        elif assigned := _ASSIGNMENT.fullmatch(word):
            name, value = assigned.groups()
            command.other_words.append(value)
            command.variables.append(word)
            # Which of two assignments holds depends on what ran. Long values could multiply.
            is_known = name not in self._variables and len(value) <= 200
            self._variables[name] = value if is_known else f"${name}"
        elif word not in self.keywords:
            command.words.append(word)

    def end_command(self, shell: Shell, is_piped: bool = False) -> None:
        self._end_word(shell)
        command, folders = shell.command, shell.folders
        if not (command.words or command.other_words):
            return  # a line may break after `|`
        self.settle(command)
        self._commands.append(command)
        match [word for word in command.words if word not in ("--", "-P", "builtin")][:2]:
            case ["popd", *_] | ["cd", "-"] if len(folders) > 1:
                folders.pop()
            case ["cd" | "pushd", *to]:
                folders.append(move(folders[-1], to[0] if to else "~")[:_LONGEST_PATH])
        shell.target = None
        shell.command = Command([], folders[-1], [], [], [], command if is_piped else None)

    def _skip_here_documents(self, at: int) -> int:
        """Give the awaited documents to their commands, and return where the script goes on."""
        awaited, self._awaited = self._awaited, []
        for delimiter, command in awaited:
            spans = self._lines_with(delimiter.lstrip("'\"\\"))
            # One that is never closed may be a shift, as in `$((1<<2))`.
            if (index := bisect.bisect(spans, (at, 0))) < len(spans):
                command.inputs.append(self._text[at : spans[index][0]])
                if delimiter[0] not in "'\"\\":
                    self._expanded.append((at, spans[index][0], command.folder))
                at = spans[index][1]
        return at

    def _lines_with(self, word: str) -> list[tuple[int, int]]:
        if self._lone_words is None:
            self._lone_words = {}
            for line in _LONE_WORD.finditer(self._text):
                self._lone_words.setdefault(line[1], []).append(line.span())
        return self._lone_words.get(word, [])
