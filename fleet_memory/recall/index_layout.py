"""Deciding how much a session's index says of each memory: all, a line, the name, or nothing.

The budget counts the memories' own text. Our tags and headings come on top, so that whatever
filled an agent's own limit still fits.
"""

import math
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property

from fleet_memory.core import clock
from fleet_memory.core.memory import Memory
from fleet_memory.core.names import name_key
from fleet_memory.core.note_text import SUMMARY_START
from fleet_memory.core.text import shorten, utf16_length
from fleet_memory.recall.frame import inert, warning
from fleet_memory.store.index_candidates import PREFERENCE_TYPES
from fleet_memory.store.index_entries import HINT_MARK, IndexEntry
from fleet_memory.store.ledger import SECTION_KEY

_DESCRIPTION_CHARACTERS = 200
_WORTH_OF_USE = 14 * clock.DAY
"""Each doubling of a memory's reads counts as much as being this much newer."""
_LEAST_EXCERPT = 400


class Tier(IntEnum):
    """The order in which memories get their share of the budget."""

    PINNED = 0
    PINNED_SECTION = 1
    PREFERENCE = 2
    POINTED_TO = 3
    OTHER_PREFERENCE = 4
    """An imported preference with no line in the agent's index. It displaces none with one."""
    MENTIONED = 5
    OTHER = 6


Rank = tuple[Tier, float]


def rank(
    pinned: bool, kind: str, is_imported: bool, entry: IndexEntry | None, age: float, uses: int
) -> Rank:
    """Return a memory's sort key. `age` is the time of its last change or use."""
    if pinned and entry and entry.is_section:
        return Tier.PINNED_SECTION, entry.position
    has_line = bool(entry and entry.characters and not entry.is_section)
    if pinned:
        tier = Tier.PINNED
    elif kind in PREFERENCE_TYPES:
        tier = Tier.PREFERENCE if has_line or not is_imported else Tier.OTHER_PREFERENCE
    else:
        tier = Tier.POINTED_TO if has_line else Tier.MENTIONED if entry else Tier.OTHER
    return tier, -age - _WORTH_OF_USE * math.log2(1 + uses)


def tags_of(memory: Memory, *more: str) -> str:
    tags = [memory.scope, *([memory.type] if memory.type != memory.scope else [])]
    tags += ["pinned"] if memory.pinned else []
    tags += ["built"] if memory.is_built else []
    tags += ["captured"] if memory.is_captured else []
    return f"[{', '.join([*tags, *more])}]"


def index_line(memory: Memory, *more_tags: str, text: str = "") -> str:
    text = text or shorten(memory.description, _DESCRIPTION_CHARACTERS)
    return inert(f"- {memory.name} {tags_of(memory, *more_tags)}: {text}{warning(memory)}")


class Candidate:
    """A memory, with the forms that an index can give it."""

    def __init__(self, memory: Memory, entry: IndexEntry | None, order: Rank, file: str = ""):
        """`file` is the memory's path, shown to a reader that has none of our tools."""
        self.memory, self.entry, self.order, self.file = memory, entry, order, file
        self.tier = order[0]
        self.hint = entry.line if entry else ""

    @cached_property
    def text(self) -> str:
        """The memory's full text, without a description that was derived from the body."""
        memory, body = self.memory, self.memory.content.plain_body
        is_summary = memory.description.startswith(SUMMARY_START) and (
            SECTION_KEY.search(memory.origin)
        )
        said = [] if is_summary or _repeats(memory.description, body) else [memory.description]
        said += [] if _repeats(self.hint, f"{memory.name} {said} {body}") else [self.hint]
        return "\n".join([*said, body]).strip("\n") or memory.description

    @cached_property
    def line(self) -> str:
        title, mark, hint = self.hint.partition(HINT_MARK)
        is_the_name = name_key(title.removesuffix(".md")) == name_key(self.memory.name)
        return self._line(hint if is_the_name else title + mark + hint)

    @cached_property
    def full_line(self) -> str:
        """The index line with both the hint and the description, unless one repeats the other."""
        if not self.hint:
            return self.line
        description = shorten(self.memory.description, _DESCRIPTION_CHARACTERS)
        if _repeats(description, self.line):
            return self.line
        is_enough = _repeats(self.hint, f"{self.memory.name} {description}")
        return self._line("" if is_enough else f"{self.hint}. {description}")

    @property
    def line_cost(self) -> int:
        """The budget that its line costs, capped at what its pointer took in the agent's index."""
        length = utf16_length(self.line) + 1
        is_pointer = self.entry and not self.entry.is_section and self.hint
        return min(length, self.entry.characters or length) if self.entry and is_pointer else length

    def _line(self, text: str) -> str:
        return index_line(self.memory, text=text) + (f" ({inert(self.file)})" if self.file else "")


def _repeats(text: str, other: str) -> bool:
    """Return whether `other` contains the words of `text`, consecutively and in order."""
    return all(
        _words(piece.removesuffix("…")) in _words(other[:4_000]) for piece in text.split(HINT_MARK)
    )


def _words(text: str) -> str:
    return " ".join(re.sub(r"[-_*`.,:;]", " ", text.casefold()).split())


class Layout:
    """The allocation of a character budget to candidates, which must be given in rank order."""

    def __init__(
        self, candidates: Iterable[Candidate], total: int, budget: int, whole: bool = True
    ):
        """`total` counts all memories. Without `whole`, pinned ones get a line like any other."""
        self.texts: dict[Candidate, str] = {}
        """The memories shown under their own heading, each with all or the start of its text."""
        self.lines: dict[Candidate, str] = {}
        self.named: list[Candidate] = []
        self._left = budget
        waiting = self._fill(iter(candidates), total, budget, whole)
        self._name(waiting, budget)
        # A file of ours may be out of its reader's reach, so those come first.
        given = [*self.texts, *self.lines, *self.named]
        for each in sorted(given, key=lambda each: each.file == each.memory.origin != ""):
            if (whole and each.memory.pinned) or each.file:
                self._extend(each)
        for each in self.lines:
            self._describe(each)
        self.left_out = max(total - len(self.texts) - len(self.lines) - len(self.named), 0)

    def is_whole(self, candidate: Candidate) -> bool:
        return self.texts.get(candidate) == candidate.text

    def _fill(
        self, candidates: Iterator[Candidate], total: int, budget: int, whole: bool
    ) -> Iterator[Candidate]:
        """Assign full texts and lines while they fit. Return the candidates that got neither."""
        passed_over: list[Candidate] = []
        name_lengths = 0
        for count, each in enumerate(candidates, 1):
            name_lengths += len(each.memory.name) + 2
            if whole and each.memory.pinned and self._give_text(each):
                continue
            # Lines that the agent never had give way, so that more memories can be named.
            names = name_lengths * (total - count + len(passed_over)) // count
            reserve = min(names, budget // 4) if each.tier > Tier.POINTED_TO else 0
            if self._spend(each.line_cost, reserve):
                self.lines[each] = each.line
                if each.hint and HINT_MARK not in each.hint:  # a bare title says too little
                    self._describe(each, self._left // 2)
                continue
            passed_over.append(each)
            if each.tier > Tier.POINTED_TO:
                break
        return (each for group in (passed_over, candidates) for each in group)

    def _give_text(self, candidate: Candidate) -> bool:
        entry, text = candidate.entry, candidate.text
        name = candidate.memory.name
        if entry and entry.is_section:
            name, text = "", _start_of(text, entry.characters) if entry.characters else text
        if fits := self._spend(utf16_length(name + text)):
            self.texts[candidate] = text
        return fits

    def _name(self, candidates: Iterator[Candidate], budget: int) -> None:
        self._left += (allowance := budget // 16)  # so that even a full index names some
        for each in candidates:
            if not self._spend(utf16_length(each.memory.name) + 2):
                break
            self.named.append(each)
        self._left = max(self._left - allowance, 0)

    def _extend(self, candidate: Candidate) -> None:
        """Show as much more of a candidate's text as the remaining budget allows."""
        had = self.texts.get(candidate, "")
        spent = utf16_length(had) + (candidate.line_cost if candidate in self.lines else 0)
        text = _start_of(candidate.text, self._left + spent)
        if text == candidate.text or len(text) >= len(had) + _LEAST_EXCERPT:
            self._left -= utf16_length(text) - spent
            self.texts[candidate] = text
            self.lines.pop(candidate, None)
            self.named = [each for each in self.named if each is not candidate]

    def _describe(self, candidate: Candidate, reserve: int = 0) -> None:
        if self._spend(len(candidate.full_line) - len(self.lines[candidate]), reserve):
            self.lines[candidate] = candidate.full_line

    def _spend(self, characters: int, reserve: int = 0) -> bool:
        if fits := characters + reserve <= self._left:
            self._left -= characters
        return fits


def _start_of(text: str, characters: int) -> str:
    """Return as many whole lines from the start of `text` as fit in `characters`."""
    if utf16_length(text) <= characters:
        return text
    start = text.encode("utf-16-le")[: 2 * characters + 2].decode("utf-16-le", "ignore")
    return start.rpartition("\n")[0]
