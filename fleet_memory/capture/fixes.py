"""Whether a command that worked is the fix of one that failed."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleet_memory.capture.fix_safety import is_the_same_work, refuse_bypass
from fleet_memory.core.command_errors import Cause, Reason
from fleet_memory.core.command_shapes import Call, is_flag, quoted, shapes_of
from fleet_memory.core.ids import digest
from fleet_memory.core.paths import is_absolute, last_part

_FEWEST_SHARED = 0.5


class Fix(NamedTuple):
    text: str
    """What worked, as a sentence."""
    is_safe: bool
    """Whether it is the same work, and brings in nothing that a planted error could want."""
    is_a_step: bool = False
    """Whether the same command worked after it, which then does not make the failure void."""


LEFT_TO_THE_USER = Fix("Do not go round that: leave it to the user.", is_safe=False)


class Attempt(NamedTuple):
    """A command line, with the root of the working copy in which it ran."""

    line: str
    calls: Sequence[Call]
    root: str


def signature(cause: Cause, root: str) -> str:
    """Return a hash of what failed, which `signatures` yields once that works. It may be empty."""
    call = cause.call
    match cause.reason:
        case Reason.FLAG:
            return _hashed(*call.runner, call.words[0], *call.head[1:], cause.subject)
        case Reason.PROGRAM:
            return _hashed(cause.subject)
        case Reason.REFUSED:
            return _hashed(call.words[0], *call.head[1:])
        case Reason.TASK:
            return _hashed(call.words[0], *call.words[1 : call.words.index(cause.subject) + 1])
        case Reason.FOLDER | Reason.PATTERN | Reason.VARIABLE | Reason.CHAIN:
            return ""  # these work at times, by chance
    return _whole(call, root)


def signatures(worked: Attempt) -> Iterator[str]:
    for call in (each for each in worked.calls if each.is_decisive):
        words, root = call.words, worked.root
        yield _hashed((*call.runner, *words)[0])
        yield from (_hashed(*words[:end]) for end in range(2, min(len(words), 4) + 1))
        yield from (_hashed(*call.runner, words[0], *call.head[1:], flag) for flag in call.flags)
        yield _whole(call, root)


def _whole(call: Call, root: str) -> str:
    words = (call.folder, *call.variables, *call.runner, *call.words)
    return _hashed(*(each.removeprefix(root).lstrip("/\\") for each in words))


def _hashed(*words: str) -> str:
    return digest("\0".join(words))[:10]


def what_failed(cause: Cause, root: str) -> str:
    """Return the subject of a lesson's first sentence."""
    call, subject = cause.call, shapes_of([cause.subject], root)[0]
    match cause.reason:
        case Reason.FLAG:
            return quoted([*call.runner, *call.head, subject])
        case Reason.PROGRAM:
            return quoted([subject])
        case Reason.REFUSED:
            return quoted(call.head)
        case Reason.TASK:
            return quoted(shapes_of(call.words[: call.words.index(cause.subject) + 1], root))
        case Reason.MODULE:
            return f"Loading `{subject}` with `{(*call.runner, call.program)[0]}`"
        case Reason.PATTERN:
            return f"An unquoted pattern such as `{subject}`"
        case Reason.FOLDER:
            return "A relative path, with the shell in another folder than was assumed,"
        case Reason.IGNORED:
            return f"`git add {subject}`"
        case Reason.BANG:
            return "A command with `!` in an argument, as in `!=`,"
        case Reason.CHAIN:
            return "A line that chains commands with `&&` or `||`"
        case Reason.VARIABLE:
            return f"Assigning the shell variable `{subject}`"
    return f"`{call.shape(root)}`"


def fix_of(
    cause: Cause, failed: Attempt, worked: Attempt, steps: Sequence[Call] | None
) -> Fix | None:
    """Return the fix that a later command shows, if it is one. Raise `Bypassed` if need be.

    `steps` are the calls that did work between the two, or None if a file was edited meanwhile.
    """
    old, root = cause.call, worked.root
    programs = {each.program for each in failed.calls}
    for at, call in enumerate(worked.calls):
        if "||" in worked.line and not call.is_decisive:  # it was a guess, and may have failed too
            continue
        adds_none = all(
            c.is_looking or c.program in (*programs, call.program) for c in worked.calls
        )
        if wrapper := _dropped_wrapper(cause, call):
            return Fix(f"It worked without `{wrapper}`.", adds_none)
        before = [*(steps or ()), *(each for each in worked.calls[:at] if not each.is_looking)]
        # Where the error does not blame the call, whatever ran in between may have mended it.
        is_alone = steps is not None and not (before and cause.reason is Reason.REPORT)
        if text := _remedy(cause, call, worked, not is_alone):
            refuse_bypass(old, call)
            is_sure = not (before and cause.reason is Reason.CALL)
            return Fix(text, adds_none and is_sure and is_the_same_work(cause, call, root))
        if cause.reason is Reason.FOLDER and old.program == "cd" and not call.folder:
            if not call.is_looking and call.head in (each.head for each in failed.calls):
                return Fix("It worked without the `cd`.", adds_none)
        elif steps is not None and call.is_decisive and _is_repeated(cause, call, root):
            folder = shapes_of([call.folder], root)[0]
            if call.folder and folder not in (".", *shapes_of([old.folder], root)):
                is_inside = bool(re.fullmatch(r"\w[\w/\\-]*", folder))
                return Fix(f"It worked in `{folder}`.", adds_none and is_inside)
            if cause.reason is Reason.CALL and len(before) == 1 and before[0].head != old.head:
                refuse_bypass(before[0]._replace(words=before[0].words[:1]), before[0])
                return Fix(f"It worked after `{before[0].shape(root)}`.", False, is_a_step=True)
    return None


def _dropped_wrapper(cause: Cause, new: Call) -> str:
    """Return the program that stood before this call, and was missing or did not know it."""
    old = cause.call
    if cause.reason not in (Reason.PROGRAM, Reason.TASK) or new.program == old.program:
        return ""
    starts = (old.words[at : at + 2] for at in range(1, min(len(old.words), 4)))
    if new.is_looking or new.words[:2] not in starts:
        return ""
    refuse_bypass(old, new)
    return old.program


def _is_repeated(cause: Cause, call: Call, root: str) -> bool:
    is_particular = cause.reason in (Reason.CALL, Reason.MODULE, Reason.TASK)
    return is_particular and call.shape(root) == cause.call.shape(root)


def _remedy(cause: Cause, new: Call, worked: Attempt, was_edited: bool) -> str:
    old, subject, root = cause.call, cause.subject, worked.root
    is_alike, whole = old.family == new.family, f"`{new.shape(root)}` worked."
    match cause.reason:
        case Reason.FLAG if (
            is_alike and {*new.head[1:2]} <= {*old.words} and {*old.head[1:2]} <= {*new.head}
        ):
            if (old.runner, old.words[0]) != (new.runner, new.words[0]):
                return f"{_start_of(new, root)} worked." * new.is_decisive
            if subject in new.flags:
                return ""
            if not new.is_decisive:  # it may have failed too
                return f"Leave out `{subject}`."
            added = [w for w in new.words if is_flag(w) and w.partition("=")[0] not in old.flags]
            if len(added) == 1 and set(new.operands) <= set(old.operands):
                return f"{quoted(shapes_of(added, root))} worked."
            return f"It worked without `{subject}`."
        case Reason.PROGRAM if subject != (*new.runner, *new.words)[0] and not new.is_looking:
            if is_alike:
                return f"{_start_of(new, root)} worked."
            return whole * _shares_a_name(old, new)
        case Reason.TASK if subject not in new.words or not is_alike:
            is_its_twin = is_alike and old.head[:-1] == new.head[:-1]
            return whole * (not new.is_looking and (is_its_twin or _shares_a_name(old, new)))
        case Reason.MODULE if is_alike and new.is_decisive and subject in worked.line:
            is_started_otherwise = (old.runner, old.words[0]) != (new.runner, new.words[0])
            return f"{_start_of(new, root)} worked." * is_started_otherwise
        case Reason.PATTERN:
            return _for_a_pattern(cause, new, worked.line)
        case Reason.FOLDER:
            return _for_a_path(cause, new)
        case Reason.IGNORED if new.head[:2] == old.head[:2]:
            refuse_bypass(old, new)
            return "" if any(subject in word for word in new.words) else "Leaving it out worked."
        case Reason.BANG if is_alike and "!" not in worked.line:
            return "Writing it without `!` worked."
        case Reason.CHAIN if new.head == old.head and not re.search(r"&&|\|\|", worked.line):
            return "`;` between them worked." if ";" in worked.line else "One at a time worked."
        case Reason.VARIABLE if is_alike and "=" in worked.line:
            return "" if re.search(rf"\b{subject}=", worked.line) else "Another name worked."
        case Reason.CALL | Reason.REPORT if new.is_decisive and not was_edited:
            return whole * _is_a_variation(cause, new, root)
    return ""


def _for_a_pattern(cause: Cause, new: Call, line: str) -> str:
    pattern = cause.subject.rpartition("=")[2].replace("\\", "")
    name = last_part(pattern)
    is_there = any(word.endswith(name) for word in new.words)
    if is_there and re.search(rf"""["'][^"'\s]*{re.escape(name)}["']""", line):
        return "Quoting it worked." if new.program != "find" else "`find` with it quoted worked."
    has_a_pattern = any(re.search(r"[*?\[]", word) for word in new.words)
    is_the_same = new.head == cause.call.head and not has_a_pattern
    return "Naming the folder or the files in its place worked." * is_the_same


def _for_a_path(cause: Cause, new: Call) -> str:
    old, path = cause.call, _plain(cause.subject)
    if new.program != old.program and old.program != "cd":
        return ""
    for word in map(_plain, new.words):
        if word.endswith(f"/{path}") or path.endswith(f"/{word}"):
            return "The whole path worked." if is_absolute(word) else "Another prefix worked."
        if word == path and new.folder != old.folder:
            return "A `cd` before it worked."
    return ""


def _plain(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def _is_a_variation(cause: Cause, new: Call, root: str) -> bool:
    """Return whether a call differs from the failed one in one respect."""
    old = cause.call
    before, after = (shapes_of(each.words[1:], root) for each in (old, new))
    if old.family != new.family:  # a wrapper was put before it, or taken away
        short, long = sorted((old.words, new.words), key=len)
        return len(short) > 1 and long[-len(short) :] == short
    if set(new.variables) - set(old.variables) or new.runner != old.runner:
        return before == after or (old.head == new.head and old.operands == new.operands)
    if new.words[0] != old.words[0]:
        return old.head[1:] == new.head[1:]
    paths = {each for each in old.operands if "/" in each}
    if cause.reason is Reason.REPORT:  # to run less of a test or a build is no fix
        is_other_work = new.head != old.head and "test" not in old.head
        return is_other_work and bool(paths) and paths <= set(new.operands)
    if old.head != new.head or before == after:
        return False
    if set(old.flags) != set(new.flags):
        return set(old.operands) <= set(new.operands)
    parts, others = (set(re.findall(r"[^\s/]+", " ".join(each))) for each in (before, after))
    return len(parts & others) > _FEWEST_SHARED * len(parts | others)


def _start_of(call: Call, root: str) -> str:
    return quoted(shapes_of([*call.runner, call.words[0]], root))


def _shares_a_name(old: Call, new: Call) -> bool:
    """Return whether a call names the same task, as `mise run lint` does for `golangci-lint`."""
    names, others = (set(re.findall("[a-z]{4,}", " ".join(c.head))) for c in (old, new))
    return bool((names - {new.program}) & others)
