"""An agent's tool call, and the patterns of paths and commands that can match one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from fleet_memory.core.call_patterns import read_patterns
from fleet_memory.core.paths import (
    from_root,
    is_absolute,
    is_windows,
    last_part,
    program_name,
    resolve,
    server_of,
    slashed,
    without_root,
)
from fleet_memory.core.shell import parse_line, posix_twin, possible_paths
from fleet_memory.core.shell_syntax import move, split_commands

_MOST_PATHS = 20
"""So many paths are used to find memories. Patterns are tried on all."""
_READERS = {"cat", "sed", "head", "tail", "nl", "less", "bat", "wc", "ls", "grep", "rg", "echo"}
_WRITERS = {"apply_patch", "tee", "mv", "cp", "rm", "touch"}
_REDIRECTED = r""">\s{0,9}["']?([^\s"'<>|;&]{1,300})"""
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
    arguments: Sequence[str] = ()
    """A command's other words, each as the path that it would be."""
    root: str = ""
    folders: Sequence[str] = ()
    """Where `cd` or `-C` has a command work."""

    @classmethod
    def on_files(cls, verb: str, paths: Sequence[str], folder: str, root: str) -> ToolCall:
        relative = [_relative(each, folder, root) for each in paths]
        return cls(verb, " ".join(relative[:_MOST_PATHS]), relative, root=root)

    @classmethod
    def of_command(cls, line: str, folder: str, root: str) -> ToolCall:
        parsed = parse_line(line, on_windows := is_windows(folder))
        paths, others, moves = dict[str, None](), dict[str, None](), dict[str, None]()
        for command in (each for each in parsed.commands if each.words[:1] != ["cd"]):
            for moved_to, word in possible_paths(command):
                moves[moved_to] = None
                if on_windows:
                    word = slashed(word) if is_windows(word) else word.replace("\\", "/")
                is_a_path = len(word) < 300 and _PATH.fullmatch(word[2 * is_windows(word) :])
                if is_a_path or " " not in word.partition("/")[0]:
                    path = _relative(move(moved_to, word), folder, root)
                    (paths if is_a_path else others)[path] = None
        commands = [run.words for run in parsed.runs]
        paths |= {_relative(each, folder, root): None for each in patched_files(line)}
        moves |= dict.fromkeys(command.folder for command in parsed.commands)
        folders = [_relative(each, folder, root) for each in moves if each][:_MOST_PATHS]
        subject = without_root(line, root)
        return cls("Run", subject, list(paths), commands, list(others), root, folders)

    @property
    def programs(self) -> list[str]:
        """The plain names of the programs that a command line starts itself."""
        # Not `commands`, which also has the arguments that a wrapper might run.
        typed = split_commands(self.subject) if self.commands else ()
        first = (next((word for word in each.words if "=" not in word), "") for each in typed)
        names = (program_name(word) for word in first if word != "cd")
        return list(dict.fromkeys(each for each in names if re.fullmatch(r"[\w.+-]{1,40}", each)))

    @property
    def only_reads(self) -> bool:
        writes = self.verb == "Edit" or re.search(
            r"(?<![\d&])>(?!&| ?(?:/dev/|\$null|nul\b))", self.subject
        )
        twins = (posix_twin(each, is_windows(self.root)) for each in self.commands)
        return not writes and all(
            (program in (*_READERS, "cd") and "-i" not in rest)
            or (program == "git" and not _GIT_READERS.isdisjoint(rest[:1]))
            for program, *rest in twins
        )

    @property
    def written(self) -> Sequence[str]:
        """The files that it shows itself to write. Those of a command may include its inputs."""
        if self.verb != "Run":
            return self.paths if self.verb == "Edit" else ()
        writes = any(
            program in _WRITERS or (program in ("sed", "perl") and any(map(_is_in_place, rest)))
            for program, *rest in self.commands
        )
        if writes:
            return self.paths
        redirected = re.findall(_REDIRECTED, self.subject.replace("\\", "/"))
        targets = (each.removeprefix("./") for each in redirected)
        names = tuple(f"/{each}" for each in targets)
        return [each for each in self.paths if f"/{each}".endswith(names)]

    def on_disk(self, paths: Iterable[str], home: str = "~") -> list[str]:
        """Return some of its paths in full, but for those on a machine that the session is not on.

        To look at one of those would sign the user in there, before they have allowed the call.
        """
        whole = (resolve(re.sub("^~(?=/|$)", lambda _: home, each), self.root) for each in paths)
        own = ("", server_of(self.root))
        return [each for each in whole if "\0" not in each and server_of(each) in own]

    def matches(self, typed: str, home: str = "~") -> bool:
        """Return whether it fits a pattern: a command's words, or a path with `*` and `?`."""
        return any(self._fits(pattern, home) for pattern in read_patterns([typed]))

    def _fits(self, pattern: str, home: str) -> bool:
        on_windows = is_windows(self.root)
        wanted = next((each.words for each in split_commands(pattern)), [])
        is_a_glob = "/" in pattern.partition(" ")[0] and "*" in pattern.partition(" ")[0]
        for each in _meanings(wanted, on_windows) if wanted and not is_a_glob else ():
            if any(_runs(words, each, on_windows) for words in self.commands):
                return True
        glob = pattern.removeprefix("./").replace("[", "[[]").replace("**/", "*").rstrip("/")
        # `deploy` is a program's name, but `deploy/` or `Makefile` is a path wherever it stands.
        paths = [*self.paths, *(self.arguments if re.search("[/.A-Z]", pattern) else ())]
        if is_absolute(glob) or glob.startswith("~/"):
            whole = (re.sub("^~(?=/)", lambda _: home, each) for each in (glob, *paths))
            glob, *paths = (resolve(each, self.root) for each in whole)
        if on_windows:
            glob, *paths = map(str.lower, (glob, *paths))
        shapes = (glob, f"{glob}/*", f"*/{glob}", f"*/{glob}/*")
        return any(fnmatchcase(path, shape) for path in paths for shape in shapes)

    def naming_in(self, text: str) -> float:
        """Return how exactly a text names its path or command, from 0 to 1."""

        def names(literal: str) -> bool:
            alone = rf"(?<![\w-]){re.escape(literal)}(?![\w-])"
            return literal in text and bool(re.search(alone, text, re.ASCII))

        best = 0.0
        for path in self.paths[:_MOST_PATHS]:
            *folders, name = path.rstrip("/").split("/")
            forms = {name: 0.6 * ("." in name)}
            forms |= {"/".join(folders[:end]): 0.4 for end in range(2, len(folders) + 1)}
            forms["/".join([*folders[-1:], name])] = 1 if folders or "." in name else 0
            best = max([best, *(value for form, value in forms.items() if form and names(form))])
        for program, *rest in self.commands[:10]:
            spoken = [program, *rest[:2]]
            shares = (n / 3 for n in range(2, len(spoken) + 1) if names(" ".join(spoken[:n])))
            best = max(best, (f"`{program}" in text) / 4, *shares)
        return best


def patched_files(patch: str) -> list[str]:
    return re.findall(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", patch)


def _meanings(wanted: list[str], on_windows: bool) -> list[list[str]]:
    """Return a pattern's words, and its twin's unless that stands for other commands too."""
    twin = posix_twin(wanted, on_windows)
    is_the_same = twin[0] in ("rm", "curl", "cat", program_name(wanted[0]).lower())
    return [wanted, twin] if is_the_same and twin != wanted else [wanted]


def _is_in_place(word: str) -> bool:
    return word.startswith(("-i", "--in-place")) or "-i" in _flags(word)


def _runs(words: Sequence[str], wanted: Sequence[str], on_windows: bool) -> bool:
    """Return whether a command has the wanted program and all its other words, in any order."""
    if on_windows:
        words, wanted = list(map(_respelled, words)), list(map(_respelled, wanted))
    program, named = last_part(words[0]).partition("@")[0], last_part(wanted[0])
    spellings = (program, program.rstrip("0123456789."))
    if not (program and any(fnmatchcase(each, named) for each in spellings)):
        return False
    given = {form for word in words[1:] for form in (word, *_parts(word), *_flags(word))}

    def is_given(each: str) -> bool:
        flags = _flags(each)
        return any(fnmatchcase(word, each) for word in given) or bool(flags and flags <= given)

    return all(is_given(each) or all(map(is_given, _parts(each))) for each in wanted[1:])


def _respelled(word: str) -> str:
    """On Windows, case and the kind of slash matter only in a program's own short flags."""
    return word if re.fullmatch("-[A-Za-z]{1,3}", word) else word.replace("\\", "/").lower()


def _parts(word: str) -> list[str]:
    """Split `--context=prod` in two, and write `./build/` as `build`."""
    return [each.removeprefix("./").rstrip("/") or each for each in word.split("=", 1)]


def _flags(word: str) -> set[str]:
    """Split `-rf` or `-Rf` into `-r` and `-f`."""
    letters = word[1:].replace("R", "r") if re.fullmatch("-[A-Za-z]{1,6}", word) else ""
    return {f"-{letter}" for letter in letters}


def _relative(path: str, folder: str, root: str) -> str:
    path = re.sub(r"^(?:\$(?:HOME|\{HOME\})/|~\\)", "~/", path)
    return from_root(path if path.startswith("~") else resolve(path, folder), root)
