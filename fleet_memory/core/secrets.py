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
    lowered = text.lower()
    earliest: Secret | None = None
    for rule in RULES:
        if not any(map(lowered.__contains__, rule.triggers)):
            continue
        match = _first_real_match(rule, text)
        if match and (earliest is None or match.start("value") < earliest.start):
            start, end = match.span("value")
            earliest = Secret(rule.name, text.count("\n", 0, start) + 1, _hint(match), start, end)
    return earliest


def _first_real_match(rule: Rule, text: str) -> re.Match[str] | None:
    pattern = re.compile(rule.pattern, re.ASCII)
    judged_group = "body" if "body" in pattern.groupindex else "value"
    for match in pattern.finditer(text):
        if match[judged_group] and rule.is_real(match[judged_group]):
            return match
    return None


def _hint(match: re.Match[str]) -> str:
    # Only the label: it is matched from fixed words, so it cannot carry part of a secret.
    label = match.groupdict().get("label") or ""
    is_name = label[-1:].isalnum() and match.start("label") != match.start("value")
    return f"{label}: {_MASK}" if is_name else label + _MASK
