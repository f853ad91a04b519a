"""An agent's tool call, and the patterns of paths and commands that can match one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from fleet_memory.core.shell import commands_in

_LONGEST_COMMAND = 20_000
_MOST_PATHS = 20
_READERS = {"cat", "sed", "head", "tail", "nl", "less", "bat", "wc", "ls", "grep", "rg", "echo"}
_GIT_READERS = {"status", "log", "diff", "show", "blame", "grep"}
_PATH = re.compile(r"[^\s=:-][^\s=:]*(?:/[^\s=:]*|\.[A-Za-z]\w{0,9})|\.[A-Za-z][\w-]*")


class ToolCall(NamedTuple):
    verb: str
    """`Read`, `Edit` or `Run`."""
    subject: str
    """The command line, or the paths."""
    paths: Sequence[str]
    """The files that it names, from the working copy's root if they lie in it."""
    commands: Sequence[list[str]] = ()

    @classmethod
    def on_files(cls, verb: str, paths: Sequence[str], folder: str, root: str) -> ToolCall:
        relative = [_relative(each, folder, root) for each in paths[:_MOST_PATHS]]
        return cls(verb, " ".join(relative), relative)

    @classmethod
    def of_command(cls, line: str, folder: str, root: str) -> ToolCall:
        commands, paths = list(commands_in(line[:_LONGEST_COMMAND])), list[str]()
        for words in commands:
            if words[0] == "cd":
                folder = os.path.join(folder, *words[1:2])
            else:
                paths += (
                    _relative(w, folder, root) for w in words if len(w) < 300 and _PATH.fullmatch(w)
                )
        return cls("Run", line.replace(f"{root}/", ""), paths[:_MOST_PATHS], commands)

    @property
    def only_reads(self) -> bool:
        return self.verb != "Edit" and all(
            (program in (*_READERS, "cd") and "-i" not in rest)
            or (program == "git" and not _GIT_READERS.isdisjoint(rest[:1]))
            for program, *rest in self.commands
        )

    def matches(self, pattern: str) -> bool:
        """Return whether it fits a pattern: a command's words, or a path with `*` and `?`."""
        wanted = next(commands_in(pattern), [])
        if (
            wanted
            and ("/" not in wanted[0] or "*" not in wanted[0])
            and any(_runs(words, wanted) for words in self.commands)
        ):
            return True
        glob = pattern.removeprefix("./").replace("[", "[[]").replace("**/", "*").rstrip("/")
        shapes = (glob, f"{glob}/*", f"*/{glob}", f"*/{glob}/*")
        return any(fnmatchcase(path, shape) for path in self.paths for shape in shapes)

    def naming_in(self, text: str) -> float:
        """Return how exactly a text names its path or command, from 0 to 1."""

        def names(literal: str) -> bool:
            return literal in text and bool(
                re.search(rf"(?<![\w-]){re.escape(literal)}(?![\w-])", text, re.ASCII)
            )

        best = 0.0
        for path in self.paths:
            *folders, name = path.rstrip("/").split("/")
            forms = {name: 0.6 * ("." in name)}
            forms |= {"/".join(folders[:end]): 0.4 for end in range(2, len(folders) + 1)}
            forms["/".join([*folders[-1:], name])] = 1 if folders or "." in name else 0
            best = max([best, *(value for form, value in forms.items() if form and names(form))])
        for program, *rest in self.commands[:10]:
            spoken = [program, *rest[:2]]
            best = max(
                [best, *(n / 3 for n in range(2, len(spoken) + 1) if names(" ".join(spoken[:n])))]
            )
            best = max(best, (f"`{program}" in text) / 4)
        return best


def _runs(words: Sequence[str], wanted: Sequence[str]) -> bool:
    """Return whether a command has the wanted program and all its other words, in any order."""
    if not fnmatchcase(os.path.basename(words[0]), os.path.basename(wanted[0])):
        return False
    given = {form for word in words[1:] for form in (word, word.partition("=")[0], *_flags(word))}
    return all(
        any(fnmatchcase(word, each) for word in given) or (_flags(each) and _flags(each) <= given)
        for each in wanted[1:]
    )


def _flags(word: str) -> set[str]:
    """Split `-rf` into `-r` and `-f`."""
    return {f"-{letter}" for letter in word[1:]} if re.fullmatch("-[A-Za-z]{1,4}", word) else set()


def _relative(path: str, folder: str, root: str) -> str:
    whole = path if path.startswith("~") else os.path.normpath(os.path.join(folder, path))
    return whole.removeprefix(f"{root}/")
