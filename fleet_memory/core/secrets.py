"""Find a credential in a note, so that the note can be refused before it is stored."""

import functools
import re
from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

from fleet_memory.core import secret_statements
from fleet_memory.core.ids import digest
from fleet_memory.core.secret_context import credentials_in_context
from fleet_memory.core.secret_rules import FORMAT_RULES, RULES, Rule

SCAN_VERSION = 5
"""Increase this when the scan learns to find more, so that stored text is scanned again."""
WAIVER = "[not a secret]"
"""The marker by which the user declares a line's suspected credential a false positive."""
MASK = "****"
_WORD = r"[\w!@#$%^&+-]+(?:[.*/~]+[\w!@#$%^&+-]+)*"
_SETTING = r"(?:=|[A-Z\"']: |\w:)[\"']?$"
_FORMATS = frozenset(rule.name for rule in FORMAT_RULES)

# A text is checked at several steps on its way in. Hashes, so that nothing purged stays here.
_RECENTLY_CLEAN: deque[tuple[bool, str]] = deque(maxlen=32)
_COMMON_PARTS = ("key", "secret", "pass", "gl", "sk", *"_0123456789xqzjk-v.bwg")
"""The triggers are grouped by the first of these that they have, so one look rules out many."""


class Secret(NamedTuple):
    """Where a credential is. Safe to print: it holds nothing of the secret itself."""

    rule: str
    line: int  # 1-based
    hint: str  # a public prefix or the key's name, then a mask of fixed length
    start: int
    end: int

    @property
    def can_be_waived(self) -> bool:
        """Whether `WAIVER` applies. It does not for a known key format, which leaves no doubt."""
        return self.rule not in _FORMATS


def find_secret(text: str, waivers: bool = True) -> Secret | None:
    """Return the earliest credential in `text`, in time linear in its length."""
    fingerprint = (waivers, digest(text))
    if fingerprint in _RECENTLY_CLEAN.copy():  # another thread may add to it
        return None
    waived = _waived_spans(text) if waivers else []
    *by_rules, by_context = (next(_skip_waived(found, waived), None) for found in _findings(text))
    first = min(filter(None, by_rules), key=lambda each: each.start, default=by_context)
    if first and by_context and by_context.end <= first.start:  # else a rule says more of it
        first = by_context
    if first is None:
        _RECENTLY_CLEAN.append(fingerprint)
    return first and first._replace(line=text.count("\n", 0, first.start) + 1)


def mask_secrets(text: str, waivers: bool = False, known: Collection[str] = ()) -> str:
    """Return the text with each credential masked, for text that cannot be refused.

    A credential is also masked where it recurs with no label, and so are the `known` ones.
    """
    spans = _spans(text, waivers)
    if values := {*known, *_telling(text, spans)}:
        spans += (word.span() for word in re.finditer(_WORD, text) if word[0] in values)
    pieces, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def secret_values(text: str) -> set[str]:
    """Return the text's credentials that should be masked wherever else they occur."""
    return _telling(text, _spans(text, waivers=True))


def _spans(text: str, waivers: bool) -> list[tuple[int, int]]:
    waived = _waived_spans(text) if waivers else []
    return [each[3:] for found in _findings(text) for each in _skip_waived(found, waived)]


def _telling(text: str, spans: list[tuple[int, int]]) -> set[str]:
    # A plain word in a setting is mostly the project's own name, as in `DB_PASSWORD=shop`.
    return {
        text[start:end]
        for start, end in spans
        if end - start >= 4
        and not (text[start:end].isalpha() and re.search(_SETTING, text[max(start - 9, 0) : start]))
    }


def _findings(text: str) -> Iterator[Iterator[Secret]]:
    """Yield each rule's findings, and last those by context, with no line numbers yet."""
    # "İ" is the one character that grows when lowered, which would shift every offset after it.
    lowered = text.replace("İ", "I").lower()
    triggered = {
        at
        for part, triggers in _grouped_triggers().items()
        if part in lowered
        for trigger, is_lower, at in triggers
        if trigger in (lowered if is_lower else text)
    }
    for rule in (RULES[at] for at in sorted(triggered)):
        yield _real_matches(rule, text, _candidate_starts(rule, text, lowered))
    for found in (
        secret_statements.card_numbers(text),
        secret_statements.stated_credentials(text, lowered),
        secret_statements.passwords_in_commands(text),
        credentials_in_context(text),
    ):
        yield (Secret(rule, 0, MASK, start, end) for rule, start, end in found)


@functools.cache
def _grouped_triggers() -> dict[str, list[tuple[str, bool, int]]]:
    """Return each trigger, whether it ignores case, and its rule's index, by a part of it."""
    groups: dict[str, list[tuple[str, bool, int]]] = {}
    for at, rule in enumerate(RULES):
        for trigger in rule.triggers:
            lowered = trigger.lower()
            part = next(filter(lowered.__contains__, _COMMON_PARTS), lowered)
            groups.setdefault(part, []).append((trigger, trigger.islower(), at))
    return groups


def _waived_spans(text: str) -> list[tuple[int, int]]:
    lines = re.finditer(r"[^\n]+", text) if WAIVER in text else ()
    return [line.span() for line in lines if WAIVER in line[0]]


def _skip_waived(found: Iterator[Secret], waived: list[tuple[int, int]]) -> Iterator[Secret]:
    at = 0
    for secret in found:
        while at < len(waived) and waived[at][1] <= secret.start:
            at += 1
        if not (secret.can_be_waived and at < len(waived) and waived[at][0] <= secret.start):
            yield secret


def _candidate_starts(rule: Rule, text: str, lowered: str) -> list[int]:
    starts: set[int] = set()
    for trigger in rule.triggers:
        haystack = lowered if trigger.islower() else text
        position = haystack.find(trigger)
        while position >= 0:
            starts.update(range(max(0, position - rule.reach), position + 1))
            position = haystack.find(trigger, position + 1)
    return sorted(starts)


def _real_matches(rule: Rule, text: str, starts: list[int]) -> Iterator[Secret]:
    pattern = re.compile(rule.pattern, re.ASCII)
    judged_group = "body" if "body" in pattern.groupindex else "value"
    # Never rereading a rejected match keeps a long run of repeated prefixes linear.
    resume_at = 0
    for start in starts:
        if start >= resume_at and (match := pattern.match(text, start)):
            if match[judged_group] and rule.is_real(match[judged_group]):
                yield Secret(rule.name, 0, _hint(match), *match.span("value"))
            resume_at = match.end()


def _hint(match: re.Match[str]) -> str:
    # Only the label: it is matched from fixed words, so it cannot carry part of a secret.
    label = match.groupdict().get("label") or ""
    is_name = label[-1:].isalnum() and match.start("label") != match.start("value")
    return f"{label}: {MASK}" if is_name else label + MASK
