"""Why a shell command failed, as far as that lies in how it was called.

An error's text may be planted. So it only chooses among our own phrases, and among the words of the
command itself.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core.command_shapes import Call, calls_in, is_flag
from fleet_memory.core.ids import digest


class Reason(StrEnum):
    """Each value is the stock phrase that a lesson gives."""

    FLAG = "unknown flag"
    PROGRAM = "command not found"
    TASK = "unknown subcommand or script"
    MODULE = "module not found"
    PATTERN = "no matches found"
    FOLDER = "no such file or directory"
    IGNORED = "path is ignored"
    BANG = "`!` arrived as `\\!`"
    VARIABLE = "read-only variable"
    CHAIN = "Windows PowerShell has neither `&&` nor `||`"
    REFUSED = "refused by a hook or a rule"
    """The agent did not run it. What worked then is never taught."""
    CALL = "the same error"
    """Any other error that is no report of a test or a build."""
    REPORT = "the same output"
    """What a test, a build or a search has found. Only the changed command can show a lesson."""


VAGUE = (Reason.CALL, Reason.REPORT)
"""The reasons for which no stock phrase says that the call was at fault."""


class Cause(NamedTuple):
    reason: Reason
    call: Call
    """The simple command that failed."""
    subject: str = ""
    """The word of it that the error is about."""
    group: str = ""
    """What failures have in common that one lesson would have prevented."""

    @property
    def key(self) -> str:
        return digest(f"{self.reason.name} {self.group}")[:12]


_READ = 3_000
_COLOUR = r"\x1b\[[\d;]*[A-Za-z]"
_SAFEGUARD = (
    r"(?i)\bhooks?\b|husky|lefthook|pre-(?:commit|push)|\bblocked\b|denied|disabled"
    r"|not (?:allowed|permitted)|\bapprov|reject"
    r"|forbidden|unauthori[sz]ed|protected branch|\bguard\b|sandbox|\bpolicy\b"
    r"|certificate|\bsign(?:ing|ature)\b|user (?:doesn't|does not|declined)"
)
_REFUSAL = (
    r"(?is)\A.{0,40}\bhook\b[^\n]{0,200}\b(?:denied|blocked)|\A[^\n]{0,80}(?:denied|blocked) by"
    r"|\APermission to use .* denied"
)
_NOT_RUN = (
    r"(?i)\A[^\n]{0,80}(?:user doesn't want|rejected by (?:the )?user|user rejected|<tool_use_e)"
)
_PASSING = (
    r"(?i)\bconflict|interrupt|cancell?ed|tool_use_error|timed? ?out|rate limit|\.lock\b"
    r"|could not (?:resolve host|apply)|connection (?:refused|reset)|already (?:in use|exists)"
)
_REPORT = (
    r"(?m)\.\w{1,6}(?::\d+|\(\d+,\d+\))|\", line \d+|\bFAIL"
    r"|(?i:\bassert|\d (?:fail|error|problem))"
)
_WRONG = "unknown|unrecogni[sz]ed|invalid|illegal|unexpected|unsupported|bad|no such|undefined"
_STOCK = {
    Reason.PROGRAM: r"command not found|: not found$|is not recognized as",
    Reason.PATTERN: r"no matches found:|No matches for wildcard",
    Reason.VARIABLE: r"read-?only variable",
    Reason.FLAG: rf"(?:{_WRONG}) (?:\w+ )?(?:flag|option|argument|switch"
    r"|parameter|predicate|primary)"
    r"|flag provided but not defined|(?:does not|doesn't) support|option .{1,40} does not exist"
    r"|parameter cannot be found",
    Reason.TASK: rf"(?:{_WRONG}|missing) (?:sub)?(?:command|script|task|target|recipe)"
    r"|(?:script|command|task|recipe) (?:\S+ )?not found|no (?:task|rule to make target)"
    r"|is not an? [\w ]{1,20} command",
    Reason.MODULE: r"No module named|Cannot find (?:module|package)",
    Reason.FOLDER: r"no such file|directory not found|did not match any|ENOENT|not a directory"
    r"|path not in the working tree|cannot find (?:the )?(?:path|file)",
}
_BAD_VALUE = r"(?i)\b(?:value|choice)\b|argument \S{1,100} for\b"
_CHECK = r"test|jest|spec|lint|check|build|mvn|gradle"
_IGNORED = r"paths are ignored by one of your .gitignore files:\n([^\n]+)"
_PARTICULAR = r"\A(?:\w+: )+|(?<!\S)[^\s/\\]*[/\\]\S*|'[^']*'|\"[^\"]*\"|\b[^\W\d]*\d\w*"
_COMPLAINT = r"(?i)error|fatal|fail|cannot|can't|not |no |unable|invalid|undefined|missing|usage"


def cause_of(line: str, output: str, folder: str = "") -> Cause | None:
    """Return why a command line failed. None for a check that objected, or a passing state."""
    output = re.sub(_COLOUR, "", output if len(output) < 2 * _READ else _ends_of(output))
    lines = [each.strip()[:300] for each in re.split(r"[\r\n]", output) if each.strip()]
    lines = [each for each in lines if not re.fullmatch(r"Exit code:? \d+", each)]
    if not (lines and (calls := calls_in(line, folder))):
        return None
    if re.search(_REFUSAL, "\n".join(lines)):
        working = [each for each in calls if not each.is_looking]
        is_plain = len({each.head for each in working}) == 1
        return Cause(Reason.REFUSED, working[0], group=str(working[0].head)) if is_plain else None
    if stock := next(_stock_causes(calls, line, lines), None):
        return stock
    if re.search(_SAFEGUARD, output) or re.search(_PASSING, output):
        return None
    complaint = next((each for each in lines if re.search(_COMPLAINT, each)), "")
    if not (complaint and (call := _to_blame(calls, complaint))):
        return None
    is_a_check = call.is_looking or re.search(_CHECK, " ".join(call.head))
    reason = Reason.REPORT if is_a_check or re.search(_REPORT, output) else Reason.CALL
    # The same complaint comes under several labels, or as a message in JSON.
    message = re.search(r'"message": ?"([^"]+)', complaint)
    blanked = re.sub(_PARTICULAR, "", message[1] if message else complaint)
    return Cause(reason, call, group=f"{call.program} {re.findall('[A-Za-z_]+', blanked)[:8]}")


def was_refused(output: str) -> bool:
    """Return whether a failed call says that the user, a hook or a rule kept it from running."""
    return any(re.search(each, output[:_READ]) for each in (_REFUSAL, _NOT_RUN))


def _ends_of(output: str) -> str:
    return f"{output[:_READ]}\n{output[-_READ:]}"


def _stock_causes(calls: Sequence[Call], line: str, lines: Sequence[str]) -> Iterator[Cause]:
    whole = "\n".join(lines)
    if "\\!" in whole and "\\!" not in line:
        yield from (Cause(Reason.BANG, c) for c in calls if any("!" in word for word in c.words))
    if re.search(r"token '(?:&&|\|\|)' is not a valid statement separator", whole):
        yield Cause(Reason.CHAIN, calls[-1])
    if ignored := re.search(_IGNORED, whole):
        for call in (each for each in calls if each.head[:2] == ("git", "add")):
            inside = (word for word in call.operands if ignored[1] in word)
            yield from (Cause(Reason.IGNORED, call, ignored[1], ignored[1]) for _ in inside)
    # A test or a build may quote any error, but not before it has reported anything.
    for text in lines[:8]:
        for reason, phrase in _STOCK.items():
            if re.search(phrase, text, re.IGNORECASE):
                yield from _named_in(text, reason, calls, line)
        if re.search(_REPORT, text) and not text.startswith('File "<'):
            return
    if lines[0].lower().startswith("usage:"):
        for call in calls:
            if len(call.flags) == 1 and " ".join(call.head[:2]) in lines[0]:
                yield Cause(Reason.FLAG, call, call.flags[0], f"{call.head} {call.flags[0]}")


def _named_in(error: str, reason: Reason, calls: Sequence[Call], line: str) -> Iterator[Cause]:
    """Yield the causes for which one line of an error names a word of the command."""
    named = set(re.findall(r"[^\s'\"`‘’“”,:=()]+(?::[\w:-]+)?", error))
    named |= {each.replace("\\", "/") for each in named}
    named |= {each.rstrip(".") for each in named}
    for call in sorted(calls, key=lambda each: not error.startswith(f"{each.program}:")):
        match reason:
            case Reason.PROGRAM if (first := (*call.runner, *call.words)[0]) in named:
                yield Cause(reason, call, first, first)
            case Reason.PATTERN:
                patterns = (word for word in call.words if re.search(r"[*?\[]", word))
                for word in (each for each in patterns if each.removeprefix("~") in error):
                    yield Cause(reason, call, word)
            case Reason.VARIABLE:
                for name in named.intersection(re.findall(r"\b(\w{1,40})=", line)):
                    yield Cause(reason, call, name, name)
            case Reason.FLAG if not re.search(_BAD_VALUE, error):
                for flag in (each for each in call.flags if _names_flag(error, named, each)):
                    yield Cause(reason, call, flag, f"{call.head} {flag}")
            case Reason.TASK if not call.is_looking:
                for word in reversed(call.words[1:4]):
                    if word in named and not is_flag(word) and word not in ("run", "task"):
                        yield Cause(reason, call, word, f"{call.program} {word}")
            case Reason.MODULE if missing := re.search(
                r"(?:named|module|package) '?([\w@/-]+)", error
            ):
                if re.search(rf"(?<![\w/-]){re.escape(missing[1])}(?![\w/-])", line):
                    yield from [] if call.is_looking else [Cause(reason, call, *[missing[1]] * 2)]
            case Reason.FOLDER:
                for word in (each for each in call.words if _is_a_relative_path(each, call)):
                    path = posixpath.normpath(word.replace("\\", "/"))
                    if word in named or any(each.endswith(f"/{path}") for each in named):
                        yield Cause(reason, call, word)


def _names_flag(error: str, named: set[str], flag: str) -> bool:
    letter = re.search(r"(?:-- |flag: |switch )['`]?(\w)\b", error)
    is_among_letters = letter and flag[1] != "-" and letter[1] in flag
    is_quoted = any(f"{mark}{flag.lstrip('-')}'" in error for mark in ("`", "parameter name '"))
    return bool(flag in named or is_quoted or is_among_letters)


def _is_a_relative_path(word: str, call: Call) -> bool:
    word = word.replace("\\", "/")
    is_a_path = "/" in word or (call.program == "cd" and word != "cd") or "." in word
    return is_a_path and not re.match(r"[/~$-]|\w+:/|.*\w\.\.", word) and word.strip("./") != ""


def _to_blame(calls: Sequence[Call], complaint: str) -> Call | None:
    """Return the one call of a line that can have made this complaint."""
    signed = [each for each in calls if complaint.startswith(f"{each.program}:")]
    suspects = signed or [each for each in calls if each.is_decisive and not each.is_looking]
    suspects = suspects or [each for each in calls if not each.is_looking] or list(calls[:1])
    return suspects[0] if len({each.head for each in suspects}) == 1 else None
