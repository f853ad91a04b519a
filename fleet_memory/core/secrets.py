"""Find a credential in a note, so that the note can be refused before it is stored."""

import re
from typing import NamedTuple

from fleet_memory.core.secret_rules import RULES, Rule

_MASK = "****"


class Secret(NamedTuple):
    """Where a credential is. Safe to print: it holds nothing of the secret itself."""

    rule: str
    line: int  # 1-based
    hint: str  # a public prefix or the key's name, then a mask of fixed length
    start: int
    end: int


def find_secret(text: str) -> Secret | None:
    """Return the earliest credential in `text`, in time linear in its length."""
    # "İ" is the one character that grows when lowered, which would shift every offset after it.
    lowered = text.replace("İ", "I").lower()
    earliest: Secret | None = None
    for rule in RULES:
        starts = _candidate_starts(rule, text, lowered)
        match = _first_real_match(rule, text, starts) if starts else None
        if match and (earliest is None or match.start("value") < earliest.start):
            start, end = match.span("value")
            earliest = Secret(rule.name, text.count("\n", 0, start) + 1, _hint(match), start, end)
    return earliest


def _candidate_starts(rule: Rule, text: str, lowered: str) -> list[int]:
    starts: set[int] = set()
    for trigger in rule.triggers:
        haystack = lowered if trigger.islower() else text
        position = haystack.find(trigger)
        while position >= 0:
            starts.update(range(max(0, position - rule.reach), position + 1))
            position = haystack.find(trigger, position + 1)
    return sorted(starts)


def _first_real_match(rule: Rule, text: str, starts: list[int]) -> re.Match[str] | None:
    pattern = re.compile(rule.pattern, re.ASCII)
    judged_group = "body" if "body" in pattern.groupindex else "value"
    # Never rereading a rejected match keeps a long run of repeated prefixes linear.
    resume_at = 0
    for start in starts:
        if start >= resume_at and (match := pattern.match(text, start)):
            if match[judged_group] and rule.is_real(match[judged_group]):
                return match
            resume_at = match.end()
    return None


def _hint(match: re.Match[str]) -> str:
    # Only the label: it is matched from fixed words, so it cannot carry part of a secret.
    label = match.groupdict().get("label") or ""
    is_name = label[-1:].isalnum() and match.start("label") != match.start("value")
    return f"{label}: {_MASK}" if is_name else label + _MASK


def mask_secrets(text: str) -> str:
    """For short text that is shown or recorded whatever it holds, such as a path."""
    shown = ""
    while secret := find_secret(text):
        shown, text = f"{shown}{text[: secret.start]}****", text[secret.end :]
    return shown + text
