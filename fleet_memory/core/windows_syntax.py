"""Splitting the text of PowerShell and cmd into simple commands, as `shell_syntax` does for sh."""

import re

from fleet_memory.core.shell_syntax import Command, Scanner, Shell

_VARIABLE = r"(?P<variable>\$(?i:env:)?\w+|\$\{[\w:]+\}|%\w+%)"
_IN_ANY_TEXT = rf"(?P<continuation>`\r?\n) | (?P<escaped>`.) | (?P<open>\$\() | {_VARIABLE}"
_REDIRECT = r"(?P<redirect>[\d*]?(?:>&|>>|[<>]))"
_MOVES = {"cd", "chdir", "sl", "set-location"}
_STACK = {"pushd": "pushd", "push-location": "pushd", "popd": "popd", "pop-location": "popd"}


class _PowerShell(Scanner):
    """It also takes `%NAME%`, since most agents do not say which of the two shells they use."""

    quoted = re.compile(
        rf"""{_IN_ANY_TEXT} | (?P<doubled>"") | (?P<double>["“”]) | (?P<plain>[^`$%"“”]+|.)""",
        re.X | re.S,
    )
    unquoted = re.compile(
        rf"""(?P<space>(?:[^\S\n]|,)+|<\#(?:[^\#]|\#(?!>))*+(?:\#>)?)
        | (?P<assigned>\$(?i:env:)?\w++)[ \t]*=[ \t]*(?=['"\d])
        | (?P<dropped>\$(?i:env:)?\w++[ \t]*\+?=)
        | (?P<continuation>`\r?\n) | (?P<escaped>`.) | (?P<open>[$@]?\() | (?P<close>\))
        | {_VARIABLE} | (?P<double>["“”]) | &[ \t]*+(?P<called>"[^"]*+"|'[^']*+')
        | @(?P<here>'\r?\n(?:[^\n]|\n(?!'@))*+|"\r?\n(?:[^\n]|\n(?!"@))*+)(?:\n['"]@)?
        | '(?P<single>(?:[^']|'')*+)'?
        | {_REDIRECT} | (?P<separator>\|\||[|;&\n{{}}])
        | (?P<plain>@\{{[^{{}}]*+\}}|[^\s,'"“”`$%@(){{}}<>;&|]+|.)""",
        re.X | re.S,
    )
    texts: tuple[str, ...] = ("here", "single", "double")
    """The tokens that are only printed where a command would begin."""
    keywords = frozenset(
        ("if", "else", "elseif", "try", "catch", "finally", "do", "return", ".", "call", "set")
    )
    known = (("HOME", "~"), ("USERPROFILE", "~"), ("PWD", "."), ("CD", "."), ("NULL", "/dev/null"))

    def take(self, shell: Shell, kind: str, value: str) -> None:
        is_first = shell.word is None and shell.target is None and not shell.command.words
        if is_first and kind in self.texts and not shell.is_quoted:
            shell.command.words.append("echo")
        if kind == "called":
            self.end_command(shell)
            self.add(shell, value[1:-1])
        elif kind == "assigned":
            self.add(shell, f"{self.name_of(value)}=")
        elif kind == "here":
            self.add(shell, value[1:].strip("\r\n"))
        elif kind == "doubled":
            self.add(shell, '"')
        else:
            super().take(shell, kind, value.replace("''", "'") if kind == "single" else value)

    def name_of(self, variable: str) -> str:
        return variable.strip("${}%").upper().removeprefix("ENV:")

    def settle(self, command: Command) -> None:
        targets, words = command.other_words, command.words
        targets[:] = ("/dev/null" if each.lower() == "nul" else each for each in targets)
        if joined := re.fullmatch(
            r"(?is)(cmd|rd|rmdir|del|erase|dir)(/[a-z](?:/.*)?)", "".join(words[:1])
        ):
            words[:1] = joined.groups()
        if (name := "".join(words[:1]).lower()) in _MOVES or name in _STACK:
            operands = (each for each in words[1:] if not re.fullmatch(r"-\w+|/[dD]", each))
            words[:] = [_STACK.get(name, "cd"), *operands]


class _Cmd(_PowerShell):
    texts = ()
    quoted = re.compile(
        r"""(?P<variable>%\w+%) | (?P<double>") | (?P<plain>[^%"]+|.)""", re.X | re.S
    )
    unquoted = re.compile(
        rf"""(?P<space>[^\S\n]+|(?<![^\n&|(])@) | (?P<continuation>\^\r?\n) | (?P<escaped>\^.)
        | (?P<variable>%\w+%) | (?P<double>") | (?P<subshell>\() | (?P<close>\))
        | {_REDIRECT} | (?P<separator>\|\||[|&\n]) | (?P<last_part>\#[^\s"^%()<>&|]*+)
        | (?P<plain>[^\s"^%()<>&|]+|.)""",
        re.X | re.S,
    )


def split_windows_script(text: str, folder: str, is_cmd: bool) -> tuple[list[Command], str]:
    """Return a script's simple commands, and where its changes of folder have led at its end."""
    return (_Cmd if is_cmd else _PowerShell)(text).scan(folder)
