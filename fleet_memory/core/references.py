"""Finding the file paths and code symbols that a memory mentions, and checking they exist."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Memory

NO_PROSE = (":(top)", *(f":(top,exclude)*.{end}" for end in ("md", "rst", "txt", "adoc")))
"""Git pathspecs that exclude prose files, since a changelog still names removed code."""
_FENCED = re.compile(r"^ {0,3}(```|~~~).*?^ {0,3}\1", re.DOTALL | re.MULTILINE)
_STRUCK_OUT = re.compile(r"~~[^\n]{1,500}?~~")
_SPAN = re.compile(r"`([^`\n]{2,200})`")
_BARE = re.compile(
    r"(?<![!#-&)-~])(?:\./)?[\w.@-]+(?:/[\w.@-]+)+\.[A-Za-z]\w{0,9}(?![\w/*{<-])", re.ASCII
)
_PATH = re.compile(r"(?:\./)?((?:[\w.@+-]+/)*[\w.@+-]+/?)(?::\d+(?:[-:]\d+)?|#L\d\S*|::(\S+))?")
_SYMBOL = re.compile(r"((?:[A-Za-z_]\w*(?:\.|::|#))*)([A-Za-z_]\w{2,})(\(.*\))?", re.ASCII)
_OF_SEVERAL_WORDS = re.compile(r"[A-Za-z0-9]_[A-Za-z]|[a-z][A-Z]")


class Reference(NamedTuple):
    written: str
    """The reference as the memory spells it."""
    path: str = ""
    symbol: str = ""

    @property
    def key(self) -> str:
        return digest(f"{self.path} {self.symbol}")[:12]


def references_in(memory: Memory) -> list[Reference]:
    """Return the paths and symbols a memory mentions, skipping code blocks (mostly examples)."""
    text = _STRUCK_OUT.sub("", _FENCED.sub("", f"{memory.description}\n\n{memory.body}"))
    return list(dict.fromkeys(_in_prose(text)))


def _in_prose(text: str) -> Iterator[Reference]:
    for bare in _BARE.findall(_SPAN.sub(" ", text)):
        yield from _as_path(bare)
    for span in _SPAN.findall(text):
        if len(words := span.split()) > 1 and not _SYMBOL.fullmatch(span):  # a command
            yield from (each for word in words if _BARE.fullmatch(word) for each in _as_path(word))
        else:
            yield from _as_path(span)
            yield from _as_symbol(span)


def _as_path(written: str) -> Iterator[Reference]:
    found = _PATH.fullmatch(written)
    if found and re.search(r"[/.]", found[1]) and ".." not in found[1]:
        yield Reference(found[1], path=found[1].rstrip("/"))
        yield from _as_symbol(found[2] or "")


def _as_symbol(written: str) -> Iterator[Reference]:
    found = _SYMBOL.fullmatch(written)
    # `callback()` is just a word.
    if found and (_OF_SEVERAL_WORDS.search(found[2]) or (found[1] and found[3])):
        yield Reference(found[2], symbol=found[2])
