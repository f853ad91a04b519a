"""A simple command as lessons compare it, and its shape: what is left without its values."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleet_memory.core.paths import is_windows, program_name, slashed, without_root
from fleet_memory.core.shell import posix_twin, split_in

OMITTED = "…"
_RUNNERS = """uv run, poetry run, pipenv run, pdm run, hatch run, pixi run, python -m, python3 -m,
    npx, bunx, bun x, pnpm exec, yarn exec, npm exec --, npm exec, bundle exec, mise exec --,
    mise x --, asdf exec, direnv exec ., go tool, command, env, time"""
RUNNERS = [each.split() for each in _RUNNERS.split(",")]
"""The common prefixes that only run the command after them, in the project's environment."""
_LOOKING = """cd pushd popd pwd echo printf true sleep ls cat head tail wc sort uniq cut tr grep rg
    egrep jq find which type stat file less test [ tree"""
LOOKING = frozenset(_LOOKING.split())
"""The programs that only look around or filter, and so do none of a command line's work."""
_WITHOUT_SUBCOMMANDS = LOOKING | {"rm", "rmdir", "mv", "cp", "mkdir", "touch", "kill", "pkill"}
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9]*(?:[-:_][a-z0-9]+)*")
_NUMBER = re.compile(r"(?<![^/=])(?:\d{2,}|(?=[a-f]*\d)[0-9a-f-]{7,})(?![^/])")
_SECRET_NAME = re.compile(r"(?i)key|token|secret|pass|auth|credential|cookie")
"""Its value is left out, however little it looks like a credential."""
_OF_WINDOWS = r"[\w.:~]\\[\w.*]|(?i:\$env:|\$null)|\b[A-Z][a-z]+-[A-Z]|%\w+%|\A& "
"""What Git Bash would not be given."""
_LONGEST_LINE = 20_000
_LONGEST_WORD = 60
_MOST_WORDS = 12


class Call(NamedTuple):
    runner: tuple[str, ...]
    words: tuple[str, ...]
    """The program and its arguments."""
    variables: tuple[str, ...] = ()
    """What the line has assigned by then, each as `NAME=value`."""
    folder: str = ""
    """Where the line's own `cd` has led."""
    is_decisive: bool = True
    """Whether the line cannot succeed without it, as it can after `|`, `||` or `;`."""
    writes: bool = False
    """Whether its output goes to a file."""

    @property
    def program(self) -> str:
        return program_name(self.words[0])

    @property
    def family(self) -> str:
        """The program's name without its version, so that `python3` is `python`."""
        return self.program.rstrip("0123456789.")

    @property
    def head(self) -> tuple[str, ...]:
        """The program and its subcommands, such as `gh pr diff`."""
        named = [self.program]
        for word in () if self.program in _WITHOUT_SUBCOMMANDS else self.words[1:3]:
            if not _SUBCOMMAND.fullmatch(word) or _NUMBER.fullmatch(word):
                break
            named.append(word)
        is_nested = self.program != "git" or named[1:2] in (["stash"], ["worktree"], ["remote"])
        return tuple(named if is_nested else named[:2])  # git's next word is mostly a branch

    @property
    def flags(self) -> list[str]:
        """The names of its flags, without their values."""
        return [word.partition("=")[0] for word in self.words[1:] if is_flag(word)]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[len(self.head) :] if not is_flag(word)]

    @property
    def is_looking(self) -> bool:
        acts = self.writes or {"-exec", "-execdir", "-delete"} & {*self.words}
        return program_name(posix_twin(list(self.words))[0]) in LOOKING and not acts

    def shape(self, root: str) -> str:
        words = shapes_of([*self.runner, *self.words], root)
        return " ".join([*shapes_of(self.variables, root), *words])


def is_flag(word: str) -> bool:
    return bool(re.match(r"--?[A-Za-z][\w-]*(?:=|\Z)", word))


def calls_in(line: str, folder: str = "") -> list[Call]:
    """Return the simple commands of a line that ran in this folder, in order."""
    line = line[:_LONGEST_LINE]
    is_for_windows = is_windows(folder) and re.search(_OF_WINDOWS, line) and "<<" not in line
    commands, _ = split_in("powershell" if is_for_windows else "sh", line)
    piped = {id(each.upstream) for each in commands}
    is_a_chain = not re.search(r"[;\n]|\|\|", line.strip())
    calls, exported = [], list[str]()
    for command in commands:
        words = tuple(command.words)
        if not words:
            exported += command.variables
            continue
        alike = (each for each in RUNNERS if each[0] == words[0])
        runner = next((r for r in alike if list(words[: len(r)]) == r and words[len(r) :]), [])
        is_last = command is commands[-1] and "||" not in line
        is_decisive = is_last or (is_a_chain and id(command) not in piped)
        targets = set(command.other_words) - {each.partition("=")[2] for each in command.variables}
        writes = bool(targets - {"1", "2", "/dev/null"})
        about = ((*exported, *command.variables), command.folder, is_decisive, writes)
        calls.append(Call(words[: len(runner)], words[len(runner) :], *about))
    return calls


def shapes_of(words: Sequence[str], root: str) -> list[str]:
    """Return words without numbers, ids, prose and scripts, and paths as seen from `root`."""
    shapes = [_shape_of(word, root) for word in words[:_MOST_WORDS]]
    for at, (before, word) in enumerate(zip(["", *shapes], shapes, strict=False)):
        name, equals, _ = word.partition("=")
        if equals and _SECRET_NAME.search(name):
            shapes[at] = f"{name}={OMITTED}"
        elif is_flag(before) and "=" not in before and _SECRET_NAME.search(before):
            shapes[at] = word if is_flag(word) else OMITTED
    return [*shapes, OMITTED] if words[_MOST_WORDS:] else shapes


def _shape_of(word: str, root: str) -> str:
    if root:
        word = "." if slashed(word) == slashed(root) else without_root(word, root)
    word = re.sub(r"(?<![^=])(?:/home|(?:/[a-z]|[A-Za-z]:)?[/\\]Users)[/\\][^/\\]+", "~", word)
    if len(word) > _LONGEST_WORD or re.search(r"[\s`<>]|\$\(|\A\Z", word):
        named = re.match(r"[\w-]{1,40}=", word)
        return (named[0] if named else "") + OMITTED
    return _NUMBER.sub("N", word)


def quoted(words: Iterable[str]) -> str:
    return f"`{' '.join(words)}`"
