"""Finding in a prompt a request to remember, a correction, or a wish to carry on earlier work."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.capture import phrases
from fleet_memory.capture.phrases.language import Language
from fleet_memory.capture.sentences import Sentence, fold, typed_sentences
from fleet_memory.core.text import tokens_in
from fleet_memory.core.typed import GAP, typed_part

_CLAUSE = r"(?:\A\W*|[,;:(、]\s*|\s-+\s|\s(?=(?:and|but|so|if you|y|a|und|et) )|(?<=[^\x00-\x7f]) )"
_NARROWS = r"this (?:project|repo|one)|\b(?:except|salvo|excepto|krome)\b|除了|以外"
_LEAST_TOKENS = 3
_LONGEST_HANDOVER = 400
_NAMES_ONLY = (
    r" (?:the|my|our) (?!following|next)(?!.*(?:[:=\d\ufffc]|\b(?:is|are|as|that|uses?|runs?"
    r"|lives?|must|needs?|goes|has|never|always)\b)).*"
)
"""As in "remember the address for next time", which names a fact without stating it."""
_DICTATING = r"(?:\S{1,30} ){2}\S{1,30} ?:\W{0,9}\Z"
"""As in "change the banner to:", after which the words are not said to the agent."""
_LONGEST_CORRECTION = 300


class Intent(NamedTuple):
    is_request: bool
    """True for a request to remember, and False for a correction."""
    may_be_kept: bool
    """Whether the prompt itself seems to hold something lasting. Else only the agent can tell."""
    is_general: bool = False
    """Whether it is said to hold in every project."""


def intent_in(prompt: str) -> Intent | None:
    """Return the prompt's request to remember, or else its correction."""
    sentences, languages = typed_sentences(prompt), _languages_of(prompt)
    for sentence, language in itertools.product(sentences, languages):
        if marker := _request(sentence, language):
            is_alone = not sentences[1:] and GAP not in typed_part(prompt)
            is_empty = is_alone and _says_nothing(sentence.folded, language, marker)
            return Intent(True, not is_empty, _is_general(sentence.folded, language))
    for sentence, language in itertools.product(sentences, languages):
        if _corrects(sentence, language):
            is_short = len(prompt) <= _LONGEST_CORRECTION and GAP not in typed_part(prompt)
            is_lasting = is_short and bool(re.search(phrases.LASTS, sentence.folded))
            return Intent(False, is_lasting and not re.search("[?？]", prompt))
    return None


def may_take_back(prompt: str) -> bool:
    """Return whether a prompt has the wording of a change of mind. It errs towards yes."""
    text = " ".join(each.folded for each in typed_sentences(prompt[: _LONGEST_HANDOVER * 5]))
    return bool(re.search(phrases.TAKES_BACK, text))


def says_forget_that(prompt: str) -> bool:
    typed = typed_part(prompt)
    return len(typed) < 80 and bool(re.match(phrases.FORGETS_THAT, fold(typed)))


def _languages_of(prompt: str) -> list[Language]:
    start = prompt[:20_000].lower()
    return [each for each in phrases.LANGUAGES if re.search(each.script, start)]


def takeover_in(prompt: str, agents: Sequence[str]) -> str | None:
    """Return the agent whose work a prompt says to carry on, if it says so; "" if it names none."""
    names = "|".join(map(re.escape, sorted(agents, key=len, reverse=True)))
    # Not the name of a file, such as CLAUDE.md or .codex/config.toml.
    name = rf"(?<![a-z./_])(?:{names})(?![a-z/_]|\.[a-z])"
    sentences = [each.folded for each in typed_sentences(prompt[:_LONGEST_HANDOVER])]
    text = " ".join(sentences)
    for language in (each for each in phrases.LANGUAGES if re.search(each.script, text)):
        pattern = language.takes_over.replace("AGENT", f"{name}(?: code| cli)?")
        for wish in filter(
            None, map(_clause_pattern(pattern, language.lead).search, (text, *sentences))
        ):
            # A name elsewhere may be that of an agent whose work is to be left alone.
            named = re.compile(name).search(wish.string, wish.start())
            is_meant = named and named.start() <= wish.end() + 1
            return named[0] if named and is_meant else ""
        lead = rf"(?:(?:{language.lead})\W*+){{0,5}}"
        if re.fullmatch(rf"{lead}(?:{language.goes_on})\W*+{lead}", fold(prompt[:60])):
            return ""
    return None


@functools.cache
def _clause_pattern(pattern: str, lead: str) -> re.Pattern[str]:
    start = rf"{_CLAUSE}(?:(?:{lead})[ ,]*+){{0,5}}"
    return re.compile(re.sub(r"(?<!\[)\^", lambda _: start, pattern))


def _request(sentence: Sentence, language: Language) -> re.Match[str] | None:
    text = sentence.folded
    marker = _clause_pattern(language.asks, language.lead).search(text)
    if not marker and re.search(language.lasting, text):
        marker = _clause_pattern(language.reminds, language.lead).search(text)
    if not marker and re.search(language.beyond, text):
        marker = re.search(language.keeps, text)
    if not marker or re.search(language.passing, text):
        return None
    opens_a_clause = marker[0].startswith(":")
    if re.search(_DICTATING, text[max(marker.start() - 80, 0) : marker.start() + opens_a_clause]):
        return None
    is_plain = re.match(r",? ?(?:that|que|ze)\b|\s*:", text[marker.end() :])
    if not is_plain and re.search(f"local ?storage|cookie|{language.features}", text):
        return None
    is_question = re.search("[?吗嗎]", text[-2:])
    return marker if not is_question or re.search(language.asks_politely, text) else None


def _says_nothing(text: str, language: Language, marker: re.Match[str]) -> bool:
    """Return whether a request only points at a fact, such as one that the agent has stated."""
    spaced = r"\b" if language.script == "[a-z]" else ""
    empty_words = f"{language.filler}|{language.beyond}|{language.everywhere}"
    rest = f"{text[: marker.start()]} {text[marker.end() :]}"
    rest = re.sub(f"{empty_words}|{spaced}(?:{language.lead}){spaced}", "", rest)
    # Kana alone are endings and particles, but short words can state a fact, as in "CI is slow".
    is_bare = tokens_in("".join(re.findall(r"[^\W\u3041-\u309f]|\ufffc", rest))) < _LEAST_TOKENS
    is_bare &= len(re.findall(r"[a-z\d]+", rest)) < (2 if ":" in rest else 3)
    return is_bare or bool(re.fullmatch(_NAMES_ONLY, text[marker.end() :]))


def _is_general(text: str, language: Language) -> bool:
    return bool(re.search(language.everywhere, text)) and not re.search(_NARROWS, text)


def _corrects(sentence: Sentence, language: Language) -> bool:
    found = _clause_pattern(language.corrects, language.lead).search(sentence.folded)
    return bool(found) and not re.search(language.passing, sentence.folded)


def says_something(prompt: str, agents: Sequence[str]) -> bool:
    """Return whether a prompt is more than a greeting or "carry on"."""
    is_long_enough = tokens_in(prompt) > _LEAST_TOKENS
    return is_long_enough and not (len(prompt) < 80 and takeover_in(prompt, agents))
