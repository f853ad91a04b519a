"""What a shell command line may run, and which paths it names.

Guards, triggers, exclusions and the check for outside content all read commands through here.

Any program may be a prefix that runs its arguments, as `sudo`, `direnv exec .` and `mise exec --`
do. So each argument counts as the start of a command, unless the program is known to run none. A
gap in the lists below thus finds too much, never too little.

On Windows a line may be for Git Bash, PowerShell or cmd, so it is read in more than one way.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleet_memory.core.paths import program_name
from fleet_memory.core.shell_syntax import Command, move, split_script

_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "eval"}
_WINDOWS_SHELLS = {"powershell", "pwsh", "cmd"}
_VERBS = (
    *("get-", "set-", "add-", "new-", "out-", "remove-", "copy-", "move-", "rename-", "invoke-"),
    *("select-", "start-", "stop-", "write-", "test-", "clear-"),
)
_RUN_NO_ARGUMENT = """
    echo printf cat head tail less wc nl sort diff sed awk jq grep egrep rg ag ls tree stat file du
    cd pushd mkdir touch cp mv rm ln tar chmod which type where whereis man pgrep pkill killall case
    [ [[ curl wget gh glab fleet-memory pip pip3 dpkg apt apt-get pytest
"""
_RUNS_ONLY_AFTER: dict[str, Sequence[str]] = dict.fromkeys(_RUN_NO_ARGUMENT.split(), ()) | {
    "git": ("run", "foreach", "-x", "--exec"),
    "find": ("-execdir", "-ok"),
    "uv": ("run",),
    "for": ("do",),  # in cmd, without a `;` before it
    **dict.fromkeys(("docker", "podman", "kubectl"), ("run", "exec", "--")),
}
_BEFORE_A_COMMAND = {"-exec", "--run", "--command"}
_BEFORE_PACKAGES = {"install", "add", "uninstall", "remove", "upgrade"}
_BEFORE_A_NAME = {"-u", "--user", "-g", "--name"}
"""What follows is no program, even if it is called `git`."""
_BEFORE_A_SCRIPT = re.compile(r"-[a-z]*[cdx]|--(?:run|command|cmd|exec)?|[^-].*", re.S)
_OPTION_OR_SETTING = re.compile(r"-|\w+=")
_SEVERAL_WORDS = re.compile(r"[\s;|&]")
_MOST_GUESSES = 64
_MOST_WORDS = 1_000
_MOST_NESTING = 10


class Run(NamedTuple):
    """A program that a line may run."""

    words: list[str]
    command: Command
    """The simple command that it is, or is the end of."""
    prefix: Sequence[str] = ()
    """The words before it. With any, it is only a guess that it is run."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def inputs(self) -> list[str]:
        """The texts that it may read: its here-documents, and what is echoed into it."""
        piped = self.command.upstream
        echoed = [" ".join(piped.words[1:]), *piped.inputs] if piped else []
        return self.command.inputs + echoed


class CommandLine(NamedTuple):
    commands: list[Command]
    """Each simple command, also in substitutions and in the scripts that are given to programs."""
    runs: list[Run]
    ends_in: str = ""
    """Where its `cd`s have led at its end."""


def parse_line(line: str, on_windows: bool = False) -> CommandLine:
    parsed, ends, seen = CommandLine([], []), [], set()
    scripts = _readings_on_windows(line) if on_windows else [(line, "", "sh")]
    left = (len(line) + 1_000) * _MOST_NESTING * len(scripts)
    for script, folder, syntax in scripts:  # it grows
        if (left := left - len(script) - 1) < 0:
            break
        commands, ends_in = split_in(syntax, script, folder)
        ends.append(ends_in)
        for command in commands:
            if on_windows:  # the readings mostly agree
                key = repr(command[:4]).replace("\\\\", "/")
                if key in seen and not command.upstream:
                    continue
                seen.add(key)
            runs = list(itertools.islice(_runs_of(command, syntax != "sh"), _MOST_GUESSES))
            parsed.commands.append(command)
            parsed.runs.extend(runs)
            for each, its_syntax in dict.fromkeys(_scripts_of(runs, syntax)):
                scripts.append((each, command.folder, its_syntax))
    return CommandLine(parsed.commands, parsed.runs, ends[0])


def _readings_on_windows(line: str) -> list[tuple[str, str, str]]:
    """Return the line for both shells, unless it holds a text that only one of them can."""
    for_sh = (re.sub(r"(?<!<)\\(?=\\?[\w.*])", "/", line), "", "sh")
    if re.search(r"""@['"]\r?\n""", line.partition("<<")[0]):
        return [(line, "", "powershell")]
    if "<<" in line and any(each.inputs for each in split_script(line)[0]):
        return [for_sh]
    return [(line, "", "powershell"), for_sh]


def split_in(syntax: str, script: str, folder: str = "") -> tuple[list[Command], str]:
    """Split a script of `sh`, `powershell` or `cmd`. Also return where it ends up."""
    if syntax == "sh":
        return split_script(script, folder)
    from fleet_memory.core.windows_syntax import split_windows_script  # slow to load

    return split_windows_script(script, folder, syntax == "cmd")


def posix_twin(words: list[str], on_windows: bool = False) -> list[str]:
    """Return a command of Windows as the POSIX one that does the same, and any other as it is."""
    name = words[0]
    is_a_cmdlet = name in ("iwr", "irm") or ("-" in name and name.lower().startswith(_VERBS))
    if not (on_windows or is_a_cmdlet or program_name(name) != name.rpartition("/")[2]):
        return words
    from fleet_memory.core.windows_commands import as_posix

    return as_posix(words, on_windows)


def possible_paths(command: Command) -> Iterator[tuple[str, str]]:
    """Yield each of a command's words that could be a path, with the folder that it starts from."""
    folder, previous = command.folder, ""
    yield from ((folder, word) for word in command.other_words if word)
    for at, word in enumerate(command.words[:_MOST_WORDS]):
        value = word.partition("=")[2] if _OPTION_OR_SETTING.match(word) else word
        if value and (at or "/" in value or "." in value):
            yield folder, value
        if previous == "-C" and command.words[0] not in ("grep", "rg", "ls"):
            folder = move(folder, word)
        previous = word


def _runs_of(command: Command, on_windows: bool) -> Iterator[Run]:
    words = command.words
    awaited: Sequence[str] | None = None
    for at, word in enumerate(words):
        if awaited is not None:
            awaited = None if word in awaited or word in _BEFORE_A_COMMAND else awaited
        elif at and word in _BEFORE_PACKAGES:
            awaited = ()
        elif not (at and (word.startswith("-") or words[at - 1] in _BEFORE_A_NAME)):
            own = words[at : at + _MOST_WORDS] if at else words
            run = Run(own, command, words[max(at - _MOST_GUESSES, 0) : at])
            twin = posix_twin(own, on_windows)
            if twin[0] == "rm" and (on_windows or twin != own):
                twin = [*twin, *_implied_by_a_removal(command)]
            yield from [run] * (twin[0] != own[0])
            yield (run := run if twin is own else run._replace(words=twin))
            is_a_lookup = own[:2] in (["command", "-v"], ["command", "-V"])
            awaited = () if is_a_lookup else _RUNS_ONLY_AFTER.get(run.program)


def _implied_by_a_removal(command: Command) -> list[str]:
    """Those of Windows ask nothing where nobody can answer, and take all that is piped in."""
    piped = command.upstream.words if command.upstream else []
    return ["-f", *["-r"] * bool(piped and posix_twin(piped, True)[0] == "find")]


def _scripts_of(runs: Sequence[Run], syntax: str) -> Iterator[tuple[str, str]]:
    """Yield the texts that one simple command may have a shell run, each with its syntax."""
    for run in runs:
        if run.program in _SHELLS:
            yield from ((each, syntax if run.program == "eval" else "sh") for each in run.inputs)
        if run.program == "eval":
            yield " ".join(run.words[1:]), syntax
        elif run.program in _WINDOWS_SHELLS:
            from fleet_memory.core.windows_commands import scripts_of

            yield from scripts_of(run.words)
        elif _SEVERAL_WORDS.search(run.words[0]):
            is_for_a_shell = not _SHELLS.isdisjoint(map(program_name, run.prefix))
            if is_for_a_shell or not run.prefix or _BEFORE_A_SCRIPT.fullmatch(run.prefix[-1]):
                yield run.words[0], "sh" if is_for_a_shell else syntax
