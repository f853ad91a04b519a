"""Telling by its words whether a text states a fact."""

from __future__ import annotations

import itertools
import re

from fleet_memory.core import words

_STEM = 5
_OPENING = 400
_LEAST_SHARE = 0.5
_LEAST_FOCUS = 0.12
"""A long text that has the fact's words by the way does not state it."""
_EACH_SENTENCE = 0.5
_OF_A_REQUEST = """remember please pls memory note save keep mind future session always never use
    using told already stop recuerda que por favor siempre nunca para zapamatuj pamatuj prosím si že
    vždy 记住 请记 以后 覚え えて てお おい いて"""
_OF_A_REVISION = (
    "actually correction sorry update now realidad perdón corrección ahora vlastně oprava"
)
_LIGHT = (
    r"(?i)\b(?:(?:move|migrate|switch|stick) to|(?:prefer|need|want|run|listen|stay)s?|goes|lives"
    r"|located|hosted|ever|every|instead|rather|anymore|again|btw|fyi|thanks|forget"
    r"|going forward|from now on|future reference|this (?:project|repo|repository|codebase))\b"
)
"""Words that another wording of the same fact may well do without."""
_OPENERS = ("remember", "that", "please", "also", "and", "note")
_FORBIDS = (
    r"(?i)\b(?:no(?= \w)|never|don'?t|do not|must not|nunca|nikdy|nie)\b|不要|不许|禁止|ないで"
)
_NEGATES = (
    r"(?i)\b(?:no|not|never|\w+n't|avoid\w*|ban(?:s|ned)?|forbid\w*|prohibit\w*|instead|without"
    r"|rather|over|nunca|sin|ne(?!ed|w|xt|twork|ar|sted)\w+|nikdy|nie|nicht|kein\w*)\b|[不别禁]|ない"
)
_SENTENCE_END = r"[.!?:]\s|[。！？：\n]"


def states(fact: str, text: str) -> bool:
    """Return whether a text can stand for a fact. One missing word may be the one that matters."""
    return resembles(fact, text) and _significant(re.sub(_LIGHT, " ", fact)) <= _stems(text)


def resembles(fact: str, text: str) -> bool:
    """Return whether the start of a text has a fact: its numbers, its "never", and most words."""
    text = text[: _OPENING + 2 * len(fact)]
    wanted, found = _significant(fact), _stems(text)
    parts = filter(None, map(_significant, re.split(_SENTENCE_END, fact)))
    return (
        bool(wanted)
        and len(wanted & found) >= max(_LEAST_SHARE * len(wanted), _LEAST_FOCUS * len(found))
        and all(len(each & found) >= _EACH_SENTENCE * len(each) for each in parts)
        and has_its_numbers(fact, text)
        and bool(re.search(_NEGATES, text) or not re.search(_FORBIDS, fact))
    )


def has_its_numbers(fact: str, text: str) -> bool:
    return set(re.findall(r"(?<!^)(?<!\n)\d+", fact)) <= set(re.findall(r"\d+", text))


def has_its_sentences(fact: str, text: str) -> bool:
    """Return whether each sentence of a fact is one of a text's, the words of a request aside."""
    wanted, found = (
        {_in_words(each) for each in re.split(_SENTENCE_END, it)} - {""} for it in (fact, text)
    )
    return bool(wanted) and wanted <= found


def is_restated(fact: str, text: str) -> bool:
    """Return whether a text has all of a fact's words in a row."""
    return bool(wanted := _in_words(fact)) and f" {wanted} " in f" {_in_words(f'_ {text}')} "


def _in_words(text: str) -> str:
    return " ".join(itertools.dropwhile(_OPENERS.__contains__, re.findall(r"\w+", text.casefold())))


def _significant(text: str) -> set[str]:
    return _stems(text) - _stems(_OF_A_REQUEST)


def _stems(text: str) -> set[str]:
    terms = (
        term for term in words.terms(text, None) if " " not in term and term not in words.STOP_WORDS
    )
    return {term.removesuffix("s")[:_STEM] if term.isalpha() else term for term in terms}


def differs_in_one_word(old: str, new: str) -> bool:
    """Return whether two facts have the same telling words but for one, such as a number."""
    before, after = (_significant(each) - _stems(_OF_A_REVISION) for each in (old, new))
    return len(before - after) == len(after - before) == 1 and len(before & after) >= 2
