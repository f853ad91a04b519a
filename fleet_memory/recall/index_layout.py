"""Laying out a session's index, and rendering it in parts that fit an agent's cap on a hook.

Of each memory it says all, a line, the name, or nothing. The budget counts the memories' own text.
Our tags and headings come on top, so that whatever filled an agent's own limit still fits.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from fleet_memory.core import clock, findings
from fleet_memory.core.findings import TYPED
from fleet_memory.core.memory import PREFERENCE_TYPES, Memory
from fleet_memory.core.names import name_key
from fleet_memory.core.note_text import SUMMARY_START
from fleet_memory.core.properties import values_of
from fleet_memory.core.quotation import abridged, is_a_quotation, states_date
from fleet_memory.core.text import lines_of, shorten, utf16_length
from fleet_memory.recall.dating import date_among, on_one_subject
from fleet_memory.recall.frame import (
    CLOSE,
    OPEN,
    RULE,
    escape_entry_headings,
    how_to_take,
    inert,
    unmarked,
    warning,
)
from fleet_memory.store.index_entries import HINT_MARK, IndexEntry
from fleet_memory.store.ledger import SECTION_KEY

_DESCRIPTION_CHARACTERS = 200
_LEARNED_CHARACTERS = 700
_WORTH_OF_USE = 14 * clock.DAY
"""Each doubling of a memory's reads counts as much as being this much newer."""
_LEAST_EXCERPT = 400
_TOOLS_HINT = " More come by themselves when they matter; memory_read gives one in full."
_LATER_HOLDS = " Of two that disagree, the later holds."
_ALL_DATED = 40
"""Up to this many memories all get a date, since words do not show all that may disagree."""
_KEPT_TOGETHER = 1_500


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
Measure = Callable[[str], float]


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
    is_said_otherwise = memory.is_learned or memory.is_captured
    is_said_otherwise |= memory.rule and memory.type == findings.RULE
    has_a_type = memory.type != memory.scope and not is_said_otherwise
    tags = [memory.scope, *[memory.type] * has_a_type, *["pinned"] * memory.pinned]
    tags += filter(None, [memory.provenance, RULE * memory.rule])
    return f"[{', '.join([*tags, *more])}]"


def index_line(memory: Memory, *more_tags: str, text: str = "") -> str:
    if is_a_quotation(memory.headline):  # a part of it may say the opposite of the whole
        text = memory.headline
    text = unmarked(text or shorten(memory.headline, _DESCRIPTION_CHARACTERS))
    return inert(
        f"- {unmarked(memory.name)} {tags_of(memory, *more_tags)}: {text}{warning(memory)}"
    )


def name_with_limits(memory: Memory) -> str:
    return f"{memory.name} ({memory.validity.statement})" if any(memory.validity) else memory.name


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
        is_section = SECTION_KEY.search(memory.origin)
        is_summary = is_section and memory.description.startswith(SUMMARY_START)
        is_needless = is_summary or memory.gist or _repeats(memory.description, body)
        said = [] if is_needless else [memory.description]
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
        description = abridged(self.memory.headline, _DESCRIPTION_CHARACTERS)
        if not self.hint or _repeats(description, self.line):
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


class LearnedCandidate(Candidate):
    """A lesson or a rule. Its line is not cut, since the fix or the exception comes last."""

    def __init__(self, memory: Memory) -> None:
        count = "".join(values_of(memory.properties, "sessions"))[:9]
        super().__init__(memory, None, (Tier.POINTED_TO, -int(count) if count.isdecimal() else 0))

    @cached_property
    def line(self) -> str:
        memory = self.memory
        quote = memory.body.partition(TYPED)[2] if memory.is_inferred else ""
        text = memory.headline + f" (The user typed: {quote})" * bool(quote)
        return self._line(shorten(" ".join(text.split()), _LEARNED_CHARACTERS))


def _repeats(text: str, other: str) -> bool:
    """Return whether `other` contains the words of `text`, consecutively and in order."""
    among = _words(other[:4_000])
    return all(_words(piece.removesuffix("…")) in among for piece in text.split(HINT_MARK))


def _words(text: str) -> str:
    return " ".join(re.sub(r"[-_*`.,:;]", " ", text.casefold()).split())


class Block(NamedTuple):
    """Lines under one heading. If they continue into another part, the heading is repeated."""

    heading: str
    text: str
    memories: Sequence[Memory] = ()
    is_dated: bool = False


class Layout:
    """The allocation of a character budget to candidates, which must be given in rank order."""

    def __init__(self, ranked: Iterable[Candidate], total: int, budget: int, whole: bool = True):
        """`total` counts all memories. Without `whole`, pinned ones get a line like any other."""
        self.texts: dict[Candidate, str] = {}
        """The memories shown under their own heading, each with all or the start of its text."""
        self.lines: dict[Candidate, str] = {}
        self.named: list[Candidate] = []
        self._dates: dict[Candidate, str] = {}
        self._left = self._budget = budget
        self._name(self._fill(iter(ranked), total, whole))
        # A file of ours may be out of its reader's reach, so those come first.
        given = [*self.texts, *self.lines, *self.named]
        for each in sorted(given, key=lambda each: each.file == each.memory.origin != ""):
            if (whole and each.memory.pinned) or each.file:
                self._extend(each)
        for each in self.lines:
            self._describe(each)
        self.left_out = max(total - len(self.texts) - len(self.lines) - len(self.named), 0)

    @property
    def memories(self) -> list[Memory]:
        """Those of which it gives more than the name."""
        return [each.memory for each in (*self.texts, *self.lines)]

    def add_dates(self, beside: Sequence[Memory], all_if_few: bool = True) -> None:
        """Date the memories that may disagree with another here or `beside`, displacing none."""
        # A lesson's date is only that of its last count.
        own = [each for each in self.memories if each.type != findings.LESSON]
        rivals = on_one_subject([*own, *(each for each in beside if each.type != findings.LESSON)])
        is_few = all_if_few and 1 < len(own) <= _ALL_DATED
        self._left += self._budget // 50
        for each in sorted((*self.texts, *self.lines), key=lambda c: c.memory.id not in rivals):
            others = rivals.get(each.memory.id, []) + (own if is_few else [])
            if others and each.memory.type != findings.LESSON:
                date = date_among(each.memory, others)
                date = "" if states_date(each.memory.headline, date) else f" ({date})"
                if self._spend(len(date)):
                    self._dates[each] = date

    def is_whole(self, candidate: Candidate) -> bool:
        return self.texts.get(candidate) == candidate.text

    @property
    def is_short(self) -> bool:
        """Whether some memory got less than a line, or a pinned one less than its whole text."""
        pinned = (each for each in (*self.texts, *self.lines) if each.memory.pinned)
        return bool(self.named or self.left_out) or not all(map(self.is_whole, pinned))

    def blocks(self, has_tools: bool) -> Iterator[Block]:
        shown = ""
        for each, text in sorted(self.texts.items(), key=lambda pair: pair[0].order):
            memory, group = each.memory, _group(each)
            lead = f"\n# {group or 'More'}\n" if group != shown else ""
            shown = group
            elsewhere = f"the rest is in {each.file or 'memory'}"
            rest = "memory_read has the rest" if has_tools else elsewhere
            cut = "" if self.is_whole(each) else f"\n[Cut for size; {rest}.]"
            about = f"{tags_of(memory)}{warning(memory)}{self._dates.get(each, '')}"
            heading = inert(f"{lead}\n## {unmarked(memory.name)} {about}\n")
            body = inert(f"{escape_entry_headings(text)}{cut}\n")
            yield Block(heading, body, [memory], each in self._dates)
        groups: dict[tuple[int, str], list[Candidate]] = {}
        for each in sorted(self.lines, key=_reading_order):
            groups.setdefault((_reading_order(each)[0], _group(each)), []).append(each)
        previous = None if self.texts else ""
        for (_, group), members in groups.items():
            title = f"\n# {group or 'More'}, one memory a line\n" if group != previous else ""
            previous = group
            lines = "".join(f"{self.lines[c]}{self._dates.get(c, '')}\n" for c in members)
            is_dated = any(each in self._dates for each in members)
            yield Block(inert(title), lines, [each.memory for each in members], is_dated)
        if self.named:
            names = [unmarked(name_with_limits(each.memory)) for each in self.named]
            rows = ("; ".join(names[at : at + 10]) for at in range(0, len(names), 10))
            yield Block("\n# By name only\n", inert("".join(f"{row}\n" for row in rows)))
        if self.left_out:
            yield Block("", f"({self.left_out:,} more left out for size.)\n")

    def _fill(self, ranked: Iterator[Candidate], total: int, whole: bool) -> Iterator[Candidate]:
        """Assign full texts and lines while they fit. Return the candidates that got neither."""
        passed_over: list[Candidate] = []
        name_lengths = 0
        for count, each in enumerate(ranked, 1):
            name_lengths += len(each.memory.name) + 2
            if whole and each.memory.pinned and self._give_text(each):
                continue
            # Lines that the agent never had give way, so that more memories can be named.
            names = name_lengths * (total - count + len(passed_over)) // count
            reserve = min(names, self._budget // 4) if each.tier > Tier.POINTED_TO else 0
            if self._spend(each.line_cost, reserve):
                self.lines[each] = each.line
                if each.hint and HINT_MARK not in each.hint:  # a bare title says too little
                    self._describe(each, self._left // 2)
                continue
            passed_over.append(each)
            if each.tier > Tier.POINTED_TO:
                break
        return itertools.chain(passed_over, ranked)

    def _give_text(self, candidate: Candidate) -> bool:
        entry, name, text = candidate.entry, candidate.memory.name, candidate.text
        if entry and entry.is_section:
            name, text = "", _start_of(text, entry.characters) if entry.characters else text
        if fits := self._spend(utf16_length(name + text)):
            self.texts[candidate] = text
        return fits

    def _name(self, candidates: Iterator[Candidate]) -> None:
        self._left += (allowance := self._budget // 16)  # so that even a full index names some
        for each in candidates:
            if not self._spend(utf16_length(name_with_limits(each.memory)) + 2):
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


def parts_of(blocks: Sequence[Block], has_tools: bool, cap: float, size: Measure) -> list[str]:
    """Split the blocks into framed parts, each at most `cap` as measured by `size`."""
    weight = how_to_take(memory for block in blocks for memory in block.memories)
    hints = _LATER_HOLDS * any(block.is_dated for block in blocks) + _TOOLS_HINT * has_tools
    opening = f"{OPEN}Saved memories. {weight}{hints}\n"
    room = cap - size(opening + CLOSE)
    parts, left = [""], room
    for heading, text, *_ in blocks:
        length = size(heading + text)
        pieces = [text] if length <= max(left, min(room, _KEPT_TOGETHER)) else lines_of(text)
        lead = heading
        for piece in _split_to_fit(pieces, room - size(heading), size):
            if (needed := size(lead + piece)) > left:
                parts.append("")
                lead, left, needed = heading, room, size(heading + piece)
            parts[-1] += lead + piece
            lead, left = "", left - needed
    return [opening + part + CLOSE for part in parts if part]


def _split_to_fit(pieces: Iterable[str], room: float, size: Measure) -> Iterator[str]:
    """Split each piece larger than `room` in halves until it fits, at a space if possible."""
    for piece in pieces:
        if size(piece) <= room or len(piece) < 4:
            yield piece
        else:
            middle = piece.rfind(" ", len(piece) // 4, len(piece) // 2) + 1 or len(piece) // 2
            yield from _split_to_fit([piece[:middle], piece[middle:]], room, size)


def _group(candidate: Candidate) -> str:
    return candidate.entry.heading if candidate.entry else ""


def _reading_order(candidate: Candidate) -> tuple[int, float]:
    if candidate.tier <= Tier.PINNED_SECTION:
        return 0, candidate.tier
    return 1 if candidate.memory.type in PREFERENCE_TYPES else 2, candidate.order[1]
