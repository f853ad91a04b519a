"""The paths and symbols that a memory says exist."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCED = re.compile(r"^ {0,3}(```|~~~).*?^ {0,3}\1", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])|\n(?=\s*(?:[-*+#|]|\d+[.)]|\n))")
_SPAN = re.compile(r"`([^`\n]{2,200})`")
_BARE = re.compile(r"(?<![^\s(\"'])(?:\./)?[\w.@-]+(?:/[\w.@-]+)+\.[A-Za-z]\w{0,9}(?![\w/*{<-])")
_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]+/)*[\w.@+-]+/?)(?::\d+(?:[-:]\d+)?|#L\d+\S*|::(\S+))?")
_SYMBOL = re.compile(r"((?:[A-Za-z_]\w*(?:\.|::|#))*)([A-Za-z_]\w{2,})(\(.*\))?", re.ASCII)
_OF_SEVERAL_WORDS = re.compile(r"[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z]")
_NOUNS = "function|method|class|helper|constant|struct|component|symbol|macro"
# A note that tells of a removal, a ban, a plan or an example claims no existence.
_NO_CLAIM = re.compile(
    r"\b(?:removed|deleted|renamed|dropped|replaced|moved (?:from|out)|no longer|used to|formerly|"
    r"previously|is gone|(?:is|are|has|have) no|(?:not|n't) exist|(?:not|n't|never) (?:\w+ )?"
    r"(?:create|add|commit)|todo|planned|will (?:be|live|go)|generated|"
    r"traceback|stack trace|built-?in|library|dependency|"
    r"for example|such as|(?:other|another|upstream) repo\w*|e\.g)\b",
    re.IGNORECASE,
)


class Reference(NamedTuple):
    written: str
    """As the memory has it."""
    path: str = ""
    symbol: str = ""
    owner: str = ""
    """What stands before the symbol's last dot."""
    is_called_code: bool = False
    """Written as a call, or said to be a function or the like."""


def references_in(text: str) -> list[Reference]:
    """Code blocks are examples more often than claims, so they are left out."""
    sentences = (
        re.split(r"\binstead of\b", s)[0] for s in _SENTENCE_END.split(_FENCED.sub("", text))
    )
    claims = (sentence for sentence in sentences if not _NO_CLAIM.search(_SPAN.sub("", sentence)))
    return list(dict.fromkeys(found for sentence in claims for found in _in_sentence(sentence)))


def _in_sentence(sentence: str) -> Iterator[Reference]:
    for bare in _BARE.findall(_SPAN.sub(" ", sentence)):
        yield from _as_path(bare)
    for span in _SPAN.finditer(sentence):
        words = span[1].split()
        if len(words) > 1 and not _SYMBOL.fullmatch(span[1]):  # a command
            yield from (each for word in words if _BARE.fullmatch(word) for each in _as_path(word))
            continue
        yield from _as_path(span[1])
        before, after = sentence[max(span.start() - 16, 0) : span.start()], sentence[span.end() :]
        named = re.search(rf"(?i)\b(?:{_NOUNS}) $", before) or re.match(rf" (?:{_NOUNS})\b", after)
        yield from _as_symbol(span[1], bool(named))


def _as_path(written: str) -> Iterator[Reference]:
    found = _PATH.fullmatch(written)
    if found and re.search(r"[/.]", found[1]) and ".." not in found[1]:
        yield Reference(found[1], path=found[1].rstrip("/"))
        if found[2]:
            yield from _as_symbol(found[2], True)


def _as_symbol(written: str, is_named: bool) -> Iterator[Reference]:
    found = _SYMBOL.fullmatch(written)
    if found is None or hasattr(builtins, found[2]):
        return
    is_code = is_named or bool(found[3])
    if _OF_SEVERAL_WORDS.search(found[2]) or (is_code and found[1]):  # `callback()` is just a word
        owner = re.split(r"\W+", found[1])[0]
        yield Reference(found[2], symbol=found[2], owner=owner, is_called_code=is_code)
