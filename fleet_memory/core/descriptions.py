"""What to show of a memory whose body was edited while its description stayed."""

import re

from fleet_memory.core.quotation import abridged, is_a_quotation
from fleet_memory.core.text import shorten
from fleet_memory.core.words import STOP_WORDS, plain_words

_CHARACTERS = 200
_SENTENCE_END = r"\n|(?<=[.!?])\s+|(?<=[。！？])"
_IDLE = STOP_WORDS - {"no", "not", "before", "after", "only"}


def gist_after_edit(description: str, described: str, body: str) -> str:
    """Return a line to show in place of a description that was written for the body `described`.

    It is empty if the edit touched nothing that the description speaks of. Words cannot tell
    whether the two still agree, so the stored description stays, and the new text is quoted.
    """
    if is_a_quotation(description):  # it stood for the whole text, and may not be cut
        return opening_of(body)
    old, new = _sentences(described), _sentences(body)
    added = [each for each in new if each not in old]
    said = _words(description)
    if said & (_words(described) - _words(body)):
        return shorten(" ".join(added or new), _CHARACTERS)
    removed = " ".join(each for each in old if each not in new)
    about = [each for each in added if said & _words(each)]
    if not (about := about or added * bool(said & _words(removed))):
        return ""
    start, edits = shorten(description, _CHARACTERS // 2), " ".join(about).removeprefix("- ")
    return shorten(f"{start}{'.' * start[-1].isalnum()} Edited since: {edits}", _CHARACTERS)


def opening_of(body: str) -> str:
    """Return the line for a memory that came with an outdated description, and without the edit."""
    return abridged(" ".join(body.split()), _CHARACTERS)


def _sentences(text: str) -> dict[str, None]:
    return dict.fromkeys(filter(None, map(str.strip, re.split(_SENTENCE_END, text))))


def _words(text: str) -> set[str]:
    return plain_words(text) - _IDLE
