"""Telling by its words whether a text states a fact."""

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
_OF_A_REVISION = """actually correction sorry update now oh oops wait realidad perdón corrección
    ahora vlastně oprava"""
_FILLER = (
    r"\b(?:(?:move|migrate|switch|stick) to|(?:prefer|need|want|run|listen|stay|use)s?|using|goes"
    r"|lives|located|hosted|ever|every|always|rather|anymore|btw|fyi|thanks|please|pls|remember"
    r"|(?:don't|do not) forget|(?:keep|bear) in mind|note that|i (?:already )?told you|actually"
    r"|going forward|from now on|for (?:the )?(?:future(?: reference| sessions)?|next time)"
    r"|this (?:project|repo|repository|codebase)|recuerda|que|por favor|siempre|zapamatuj|pamatuj"
    r"|prosím|si|že|vždy)\b|请?记住|以后|覚えて(?:おいて)?"
)
"""Words that another wording of the same fact may well do without."""
_IDLE = words.STOP_WORDS - {"before", "after", "during", "until", "only", "more", "all", "some"}
_CLAUSE_END = r"[.!?:,;]\s|\s-+\s|[。！？：，、\n]|\bbut\b|(?=\b(?:instead of|and not)\b)"
_DENIALS = r"no|not|never|\w+n't|avoid\w*|ban(?:s|ned)?|forbid\w*|prohibit\w*|without"
_DENIALS += r"|nunca|sin|nikdy|nie|nicht|kein\w*"
_DENIES = rf"\b(?:{_DENIALS}|cannot|instead of|stop using)\b|[不别禁]|ない"
_OPENERS = ("remember", "that", "please", "also", "and", "note")
_FORBIDS = (
    r"(?i)\b(?:no(?= \w)|never|don'?t|do not|must not|nunca|nikdy|nie)\b|不要|不许|禁止|ないで"
)
_NEGATES = rf"(?i)\b(?:{_DENIALS}|instead|rather|over|ne(?!ed|w|xt|twork|ar|sted)\w+)\b"
_NEGATES += "|[不别禁]|ない"
_SENTENCE_END = r"[.!?:]\s|[。！？：\n]"


def states(fact: str, text: str) -> bool:
    """Return whether a text can stand for a fact, so that the fact's own words need not be kept.

    Each clause must be there with all its telling words, in order, as affirmed or as denied, and
    with few others. Any one word may be the one that matters.
    """
    wanted, found = _claims(fact), _claims(text[: _OPENING + 2 * len(fact)])
    spare = max(sum(len(each) for _, each in wanted) // 2, 2 * bool(wanted[1:]))
    return bool(wanted) and all(
        any(
            denies == is_denied
            and len(said) <= len(own) + spare
            and [each for each in said if each in own] == own
            for denies, said in found
        )
        for is_denied, own in wanted
    )


def _claims(text: str) -> list[tuple[bool, list[str]]]:
    """Return for each clause whether it denies, and its telling words."""
    claims = []
    for clause in re.split(_CLAUSE_END, re.sub(_FILLER, " ", text.lower().replace("’", "'"))):
        affirmed, denials = re.subn(_DENIES, " ", clause)
        terms = (
            term for term in words.all_terms(affirmed) if term not in _IDLE and " " not in term
        )
        if told := [each.removesuffix("s") for each in terms]:
            claims.append((bool(denials), told))
    return claims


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


def has_its_words(fact: str, text: str) -> bool:
    return _significant(re.sub(_FILLER, " ", fact.lower())) <= _stems(text)


def has_its_numbers(fact: str, text: str) -> bool:
    return set(re.findall(r"(?<!^)(?<!\n)\d+", fact)) <= set(re.findall(r"\d+", text))


def has_its_sentences(fact: str, text: str) -> bool:
    """Return whether each sentence of a fact is one of a text's, the words of a request aside."""
    wanted, found = _sentences(fact), _sentences(text)
    return bool(wanted) and wanted <= found


def _sentences(text: str) -> set[str]:
    return {_in_words(each) for each in re.split(_SENTENCE_END, text)} - {""}


def is_restated(fact: str, text: str) -> bool:
    """Return whether a text has all of a fact's words in a row."""
    return bool(wanted := _in_words(fact)) and f" {wanted} " in f" {_in_words(f'_ {text}')} "


def _in_words(text: str) -> str:
    return " ".join(itertools.dropwhile(_OPENERS.__contains__, re.findall(r"\w+", text.casefold())))


def _significant(text: str) -> set[str]:
    return _stems(text) - _stems(_OF_A_REQUEST)


def _stems(text: str) -> set[str]:
    terms = {term for term in words.terms(text, None) if " " not in term} - words.STOP_WORDS
    return {term.removesuffix("s")[:_STEM] if term.isalpha() else term for term in terms}


def differs_in_one_word(old: str, new: str) -> bool:
    """Return whether two facts have the same telling words but for one, such as a number."""
    before, after = (_significant(each) - _stems(_OF_A_REVISION) for each in (old, new))
    return len(before - after) == len(after - before) == 1 and len(before & after) >= 2
