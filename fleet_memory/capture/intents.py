"""Finding in a prompt a request to remember, a correction, or a wish to carry on earlier work."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fleet_memory.capture import phrases
from fleet_memory.capture.phrases.language import Language
from fleet_memory.capture.typed_text import Sentence, fold, start_of_paste, typed_sentences
from fleet_memory.core.text import tokens_in

_CLAUSE = r"(?:\A\W*|[,;:(、]\s*|\s-+\s|\s(?=(?:and|but|so|if you|y|a|und|et) )|(?<=[^\x00-\x7f]) )"
_SENTENCES_BEFORE = 2
_MOST_SENTENCES = 40
_SHORTEST_WRAPPED = 35
_NARROWS = r"this (?:project|repo|one)|\b(?:except|salvo|excepto|krome)\b|除了|以外"
_LEAST_TOKENS = 3
_LONGEST_HANDOVER = 400
_POINTS_BACK = (
    r"(?:\b(?:it|this|that|down|memory|to|esto|eso)|[a-z]lo)(?:,| so| - | in| into| to| for"
    r"| para| en| apuntado| do| pro)\b|\b(?:it|this|that|to"
    r"|memory),|lo,|\bna to\b|^que te quede"
)
_NAMES_ONLY = (
    r" (?:the|my|our) (?!following|next)(?!.*(?:[:=\d\ufffc]|\b(?:is|are|as|that|uses?|runs?"
    r"|lives?|must|needs?|goes|has|never|always)\b)).*"
)
"""As in "remember the address for next time", which names a fact without stating it."""
_LEAD, _OPENING = 16, 45
_EXPLAINS = (
    r"(?:it|it's|they|that's|otherwise|because|never|always|not|si no|porque|nunca"
    r"|jinak|nikdy|protoze)\b|否则|因为|不然|理由は"
)


class Intent(NamedTuple):
    is_request: bool
    """True for a request to remember, and False for a correction."""
    text: str
    """The user's own sentences; empty if they point at something that the prompt does not hold."""
    is_general: bool = False
    """Whether it is said to hold in every project."""


def intents_in(prompt: str) -> list[Intent]:
    """Return the prompt's requests to remember, or if it has none its correction."""
    start = prompt[:20_000].lower()
    languages = [each for each in phrases.LANGUAGES if re.search(each.script, start)]
    sentences: list[Sentence] = []
    requests: list[tuple[int, Language, re.Match[str]]] = []
    for sentence in typed_sentences(prompt):
        asked = next(((each, m) for each in languages if (m := _request(sentence, each))), None)
        pasted_from = start_of_paste(sentence)
        if asked and (pasted_from is None or asked[1].end() < pasted_from):
            requests.append((len(sentences), *asked))
        elif pasted_from is not None:
            break
        sentences.append(sentence)
    found, taken = [], set[int]()
    for at, language, marker in requests:
        if at not in taken:
            chosen = [n for n in _fact(sentences, at, language, marker) if n not in taken]
            taken.update(chosen)
            is_general = _is_general(sentences[at].folded, language)
            found.append(Intent(True, _join([sentences[n] for n in chosen]), is_general))
    return found or list(_corrections(sentences, languages))[:1]


class Takeover(NamedTuple):
    agent: str
    """The agent whose work is meant, if one is named."""
    is_explicit: bool
    """False for a bare "go on", which means other work only as a session's first prompt."""


def takeover_in(prompt: str, agents: Sequence[str]) -> Takeover | None:
    """Return whose work a prompt says to carry on, if it does."""
    names = "|".join(map(re.escape, agents))
    sentences = [each.folded for each in typed_sentences(prompt[:_LONGEST_HANDOVER])]
    text = " ".join(sentences)
    for language in (each for each in phrases.LANGUAGES if re.search(each.script, text)):
        pattern = language.takes_over.replace("AGENT", f"(?:{names})(?: code| cli)?")
        if any(map(_clause_pattern(pattern, language.lead).search, (text, *sentences))):
            named = re.search(f"(?<![a-z])(?:{names})(?![a-z])", text)
            return Takeover(named[0] if named else "", True)
        lead = rf"(?:(?:{language.lead})\W*+){{0,5}}"
        if re.fullmatch(rf"{lead}(?:{language.goes_on})\W*+{lead}", fold(prompt[:60])):
            return Takeover("", False)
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
    is_plain = re.match(r",? ?(?:that|que|ze)\b|\s*:", text[marker.end() :])
    if not is_plain and re.search(f"local ?storage|cookie|{language.features}", text):
        return None
    is_question = re.search("[?吗嗎]", text[-2:])
    return marker if not is_question or re.search(language.asks_politely, text) else None


def _fact(
    sentences: Sequence[Sentence], at: int, language: Language, marker: re.Match[str]
) -> list[int]:
    """Return the positions of the sentences that say what is to be remembered."""
    own = sentences[at]
    rest = f"{own.folded[: marker.start()]} {own.folded[marker.end() :]}"
    spaced = r"\b" if language.script == "[a-z]" else ""
    empty_words = f"{language.filler}|{language.beyond}|{language.everywhere}"
    rest = re.sub(f"{empty_words}|{spaced}(?:{language.lead}){spaced}", "", rest)
    # Kana alone are endings and particles.
    is_bare = tokens_in("".join(re.findall(r"[^\W\u3041-\u309f]|\ufffc", rest))) < _LEAST_TOKENS
    # Short words can still state a fact, as in "CI is slow".
    is_bare &= len(re.findall(r"[a-z\d]+", rest)) < (2 if ":" in rest else 3)
    later = range(at + 1, min(at + 1 + _MOST_SENTENCES, len(sentences)))
    following = [n for n in later if sentences[n].paragraph == sentences[at + 1].paragraph]
    if own.folded.endswith(":") and own.precedes:
        return []  # it is a block, which only the agent can tell from a paste
    if own.folded.endswith(":"):
        return following if is_bare else [at, *following]
    if re.fullmatch(_NAMES_ONLY, own.folded[marker.end() :]):
        return []
    # "Note it, or it will bite us" has words of its own, but points back all the same.
    points_back = marker.start() < _LEAD and re.search(_POINTS_BACK, own.folded[:_OPENING])
    if not is_bare and not (points_back and at):
        wrapped = itertools.takewhile(lambda n: _is_wrapped(*sentences[n - 1 : n + 1]), following)
        rest_of_it = list(wrapped)
        after = following[len(rest_of_it) :]
        return [at, *rest_of_it, *after[: _count_belonging(own, [sentences[n] for n in after])]]
    earlier = range(max(at - _SENTENCES_BEFORE, 0), at)
    before = [n for n in earlier if sentences[n].paragraph == sentences[at - 1].paragraph]
    before = [n for n in before if "?" not in sentences[n].folded[-2:]]
    if not is_bare:
        return [*before, at]
    is_a_list = following and re.match(r"[-*•]|\d+[.)]", sentences[at + 1].text)
    facts = itertools.takewhile(lambda n: not _opens_a_task(sentences[n]), following)
    return following if is_a_list else before or list(facts)[:_SENTENCES_BEFORE]


def _opens_a_task(sentence: Sentence) -> bool:
    return bool(re.match(phrases.NEW_TASK, sentence.folded))


def _count_belonging(request: Sentence, after: Sequence[Sentence]) -> int:
    """Return how many of the sentences after a request explain it, limit it or give its steps.

    A rule without its limit is worse than none, so a limit also takes along what stands before it.
    """
    count, is_in_steps = 0, False
    for number, each in enumerate(after, 1):
        text, is_beside = each.folded, each.paragraph == request.paragraph
        is_next_step = re.match(phrases.NEXT_STEP, text)
        if is_in_steps and is_next_step:
            count = number
            continue
        if is_next_step or _opens_a_task(each) or "?" in text[-2:]:
            break
        is_next = number == count + 1
        following = after[number].folded if after[number:] else ""
        opens_steps = re.match(phrases.FIRST_STEP, text) and re.match(phrases.NEXT_STEP, following)
        is_in_steps = bool(is_beside and is_next and opens_steps)
        goes_on = re.match(_EXPLAINS, text) or (is_beside and re.search(phrases.QUALIFIES, text))
        if is_in_steps or (is_next and goes_on) or (is_beside and re.match(phrases.LIMITS, text)):
            count = number
    return count


def _is_wrapped(line: Sentence, following: Sentence) -> bool:
    is_open = line.text[-1] not in ".!?。" and len(line.text) > _SHORTEST_WRAPPED
    return is_open and line.paragraph == following.paragraph and following.text[0].islower()


def _is_general(text: str, language: Language) -> bool:
    return bool(re.search(language.everywhere, text)) and not re.search(_NARROWS, text)


def _corrections(sentences: Sequence[Sentence], languages: Sequence[Language]) -> Iterator[Intent]:
    for at, sentence in enumerate(sentences):
        near = [each for each in sentences[at : at + 2] if each.paragraph == sentence.paragraph]
        text = " ".join(each.folded for each in near)
        for language in languages:
            found = _clause_pattern(language.corrects, language.lead).search(text)
            starts_here = found and found.start() < len(sentence.folded) - 1
            if starts_here and not re.search(language.passing, text):
                yield Intent(False, _join(near), _is_general(text, language))


def _join(sentences: Sequence[Sentence]) -> str:
    lines: dict[int, str] = {}
    for each in sentences:
        before = lines.get(each.line, "")
        lines[each.line] = before + " " * (before[-1:] not in "。！？") + each.text
    return "\n".join(lines.values())


def constraints_in(prompt: str) -> list[str]:
    """Return what a prompt asks to remember, corrects or rules out, the last first."""
    marked = [each.text for each in intents_in(prompt) if each.text]
    typed = itertools.takewhile(lambda each: start_of_paste(each) is None, typed_sentences(prompt))
    statements = (each for each in typed if "?" not in each.folded)
    ruling = (each.text for each in statements if re.search(phrases.RESTRICTS, each.folded))
    return [*marked, *(each for each in ruling if not any(each in text for text in marked))][::-1]


def says_something(prompt: str, agents: Sequence[str]) -> bool:
    """Return whether a prompt is more than a greeting or "carry on"."""
    is_long_enough = tokens_in(prompt) > _LEAST_TOKENS
    return is_long_enough and not (len(prompt) < 80 and takeover_in(prompt, agents))
