"""A failed command as it is kept, and the lesson that several of them teach."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core.text import counted

NO_FIX = "Do it in another way."


class Failure(NamedTuple):
    id: str
    """A hash of the call's id, which is the same in every transcript that has a copy of it."""
    conversation: str
    """For a subagent's command, the conversation that started it."""
    position: int
    at: float
    project: str
    cause: str
    """A hash that the failures have in common which one lesson would have prevented."""
    reason: str
    subject: str
    """What failed, as a lesson says it."""
    shape: str
    trigger: str
    signature: str
    """A hash by which to know that the same has worked; empty if that would show nothing."""
    fix: str = ""
    is_safe: bool = False
    is_void: bool = False
    """Whether the same has worked since."""


def best_fixed(failures: Sequence[Failure]) -> Failure | None:
    """Return the failure with the fix to teach: a safe one, that worked in the most sessions."""
    fixed = [each for each in failures if each.fix and not each.is_void]
    sessions = Counter(fix for fix, _ in {(each.fix, each.conversation) for each in fixed})
    return max(fixed, key=lambda each: (each.is_safe, sessions[each.fix], each.at), default=None)


def lesson_text(fixed: Failure, sessions: int) -> str:
    return f"{fixed.subject} failed in {counted(sessions, 'session')} ({fixed.reason}). {fixed.fix}"


def without_count(lesson: str) -> str:
    """Return a lesson's text less its number of sessions, which is no part of what it teaches."""
    return re.sub(r" failed in [\d,]+ sessions? \(", " failed (", lesson)
