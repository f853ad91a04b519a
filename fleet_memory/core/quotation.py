"""A prompt that is kept word for word. Its frame is part of the memory, so every reader gets it."""

import itertools
import re
import time

from fleet_memory.core import clock
from fleet_memory.core.text import shorten

_FRAME = "The user asked to remember this (any task in it is past): "
_OPENING = re.compile(
    rf"\w{{3}} \d{{4}}-\d\d-\d\d \d\d:\d\d UTC(?:, on branch (\S+))?\. {re.escape(_FRAME)}\""
)
_SEQUEL = " Next they typed: "
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
OF_A_REQUEST = ("remember", "that", "this", "please", "also", "and", "note")


def quotation(prompt: str, at: float, branch: str) -> str:
    """Say when and where, since the words may be "until Friday" or "on this branch"."""
    when = f"{_WEEKDAYS[time.gmtime(at).tm_wday]} {clock.iso(at)[:16].replace('T', ' ')} UTC"
    return f'{when}{f", on branch {branch}" * bool(branch)}. {_FRAME}"{prompt}"'


def with_sequel(quoted: str, prompt: str) -> str:
    return f'{quoted}{_SEQUEL}"{prompt}"'


def without_last_sequel(quoted: str) -> str:
    before, seam, _ = quoted.rpartition(f'"{_SEQUEL}"')
    return f'{before}"' if seam else quoted


def prompts_in(quoted: str) -> list[str]:
    """Return the request that a quotation quotes, and each prompt that was added to it."""
    if not (opening := _OPENING.match(quoted)):
        return [quoted]
    return quoted[opening.end() :].removesuffix('"').split(f'"{_SEQUEL}"')


def is_a_quotation(text: str) -> bool:
    return bool(_OPENING.match(text))


def states_date(text: str, date: str) -> bool:
    """Return whether a text is a quotation whose frame has this date, as exactly or more so."""
    return date in opening[0] if (opening := _OPENING.match(text)) else False


def branch_of(quoted: str) -> str:
    return opening[1] or "" if (opening := _OPENING.match(quoted)) else ""


def abridged(text: str, characters: int) -> str:
    """Shorten a description, unless it is a quotation, of which a part may say the opposite."""
    return text if is_a_quotation(text) else shorten(text, characters)


def words_of(text: str) -> str:
    """Return what a quotation quotes, and any other text as it is."""
    return "\n".join(prompts_in(text))


def is_restated(fact: str, text: str) -> bool:
    """Return whether a text has all of a fact's words in a row."""
    return bool(wanted := bare_words(fact)) and f" {wanted} " in f" {bare_words(f'_ {text} _')} "


def has_the_same_words(one: str, other: str) -> bool:
    return bare_words(words_of(one)) == bare_words(words_of(other)) != ""


def bare_words(text: str) -> str:
    """Return a text's words and signs, without "remember that" and the like at either end."""
    words = re.findall(r"\w+|[<>=+≤≥≠]|!=|(?<!\w)-(?=\w)", text.casefold())
    for _ in range(2):
        words = list(itertools.dropwhile(OF_A_REQUEST.__contains__, words))[::-1]
    return " ".join(words)
