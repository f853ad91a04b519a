"""Find a credential in a note, so that the note can be refused before it is stored."""

import re
from collections.abc import Iterator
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
    firsts = ((rule, next(matches, None)) for rule, matches in _matches_by_rule(text))
    found = [(rule, match) for rule, match in firsts if match]
    if not found:
        return None
    rule, match = min(found, key=lambda each: each[1].start("value"))
    start, end = match.span("value")
    return Secret(rule.name, text.count("\n", 0, start) + 1, _hint(match), start, end)


def _matches_by_rule(text: str) -> Iterator[tuple[Rule, Iterator[re.Match[str]]]]:
    # "İ" is the one character that grows when lowered, which would shift every offset after it.
    lowered = text.replace("İ", "I").lower()
    for rule in RULES:
        if starts := _candidate_starts(rule, text, lowered):
            yield rule, _real_matches(rule, text, starts)


def _candidate_starts(rule: Rule, text: str, lowered: str) -> list[int]:
    starts: set[int] = set()
    for trigger in rule.triggers:
        haystack = lowered if trigger.islower() else text
        position = haystack.find(trigger)
        while position >= 0:
            starts.update(range(max(0, position - rule.reach), position + 1))
            position = haystack.find(trigger, position + 1)
    return sorted(starts)


def _real_matches(rule: Rule, text: str, starts: list[int]) -> Iterator[re.Match[str]]:
    pattern = re.compile(rule.pattern, re.ASCII)
    judged_group = "body" if "body" in pattern.groupindex else "value"
    # Never rereading a rejected match keeps a long run of repeated prefixes linear.
    resume_at = 0
    for start in starts:
        if start >= resume_at and (match := pattern.match(text, start)):
            if match[judged_group] and rule.is_real(match[judged_group]):
                yield match
            resume_at = match.end()


def _hint(match: re.Match[str]) -> str:
    # Only the label: it is matched from fixed words, so it cannot carry part of a secret.
    label = match.groupdict().get("label") or ""
    is_name = label[-1:].isalnum() and match.start("label") != match.start("value")
    return f"{label}: {_MASK}" if is_name else label + _MASK


def mask_secrets(text: str) -> str:
    """For text that is shown or kept whatever it holds."""
    spans = sorted(match.span("value") for _, each in _matches_by_rule(text) for match in each)
    pieces, shown_from = [], 0
    for start, end in spans:
        if start >= shown_from:
            pieces += [text[shown_from:start], _MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])
