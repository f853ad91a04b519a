"""What a prompt's words show of its subject. They pick candidates, and never judge meaning."""

import re

from fleet_memory.capture import phrases
from fleet_memory.capture.intents import intent_in
from fleet_memory.capture.sentences import fold
from fleet_memory.core import words
from fleet_memory.core.quotation import bare_words
from fleet_memory.recall.shared_words import FILLER, GENERIC

_STEM = 5
_UNSPACED_TERMS = 3
"""So many overlapping pairs of characters are about one word."""


def without_markers(text: str) -> str:
    """Return a text in lower case, less the wording of a rule or of a change of mind."""
    return re.sub(f"{phrases.TAKES_BACK}|{phrases.LASTS}", " ", text.lower())


def may_concern(prompt: str, earlier: str) -> bool:
    """Return whether a prompt shares a word with a text, or names too little to stand alone."""
    is_a_rule = (intent := intent_in(prompt)) and intent.may_be_kept
    own, theirs = _subject(prompt), _subject(earlier)
    unspaced = sum(not re.fullmatch(words.WORD, term) for term in own)
    size = len(own) - unspaced + unspaced // _UNSPACED_TERMS
    have_numbers = re.search(r"\d", prompt) and re.search(r"\d", earlier)
    return bool((size <= 1 and not is_a_rule) or own & theirs or have_numbers)


def _subject(text: str) -> set[str]:
    terms = set(words.all_terms(bare_words(without_markers(fold(text)))))
    return {term[:_STEM] for term in terms - words.STOP_WORDS - FILLER - GENERIC if " " not in term}
