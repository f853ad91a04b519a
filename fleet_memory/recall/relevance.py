"""The evidence that memories bear on a prompt or a tool call, and the floor's verdict."""

import functools
import math
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.memory import ScopeRef
from fleet_memory.core.records import Reason, Record
from fleet_memory.core.text import tokens_in
from fleet_memory.core.tool_calls import ToolCall
from fleet_memory.recall.floor import CUED, ByMemory, Vector, floor_for
from fleet_memory.recall.hybrid import HybridQuery, Searcher
from fleet_memory.recall.semantic_client import Similarity
from fleet_memory.recall.shared_words import FILLER, SharedWords

REASON_WORDING = {
    Reason.MEANING: "close in meaning",
    Reason.WORDS: "shares its words",
    Reason.BOTH: "close in meaning, and shares its words",
    Reason.TRIGGER: "its trigger fits the call",
    Reason.NAME: "the prompt has its name",
    Reason.FILE: "it names the file",
}
SHORTLIST = 12
_LARGEST_FITTED_STORE = 400
_EDGE_CHARACTERS = 1_000
_EDGE_TERMS = 24
_FOLLOW_UP_TOKENS = 12
_NAME = r"(?<![\w/.-])[^\W_]+(?:[-_.][^\W_]+)++(?![\w/-])"
_MARGIN_UNIT = 0.04
"""Brings a margin to the scale of a search's scores, for which the boosts are made."""


class Occasion:
    """What memories may be given for: a prompt or an error's text, or else a tool call."""

    def __init__(
        self, text: str, call: ToolCall | None = None, failed: ToolCall | None = None
    ) -> None:
        """`failed` is the call that an error's text came from."""
        self.text, self.call, self.failed = text, call, failed
        self.kind = "tool" if call else "prompt"
        # In a long paste, the request is at the start and the error at the end.
        self._edges = f"{text[:_EDGE_CHARACTERS]} {text[_EDGE_CHARACTERS:][-_EDGE_CHARACTERS:]}"

    @cached_property
    def terms(self) -> list[str]:
        subjects = [t for t in words.terms(self._edges, most=None) if _names_a_subject(t)]
        return list(dict.fromkeys(subjects[:_EDGE_TERMS] + subjects[-_EDGE_TERMS:]))

    @cached_property
    def names(self) -> list[str]:
        """The words that look like a memory's name, being joined by dashes or underscores."""
        # As ASCII too, since some scripts put no space before a name.
        found = (name for flags in (0, re.ASCII) for name in re.findall(_NAME, self._edges, flags))
        joined = (each.removesuffix(".md") for each in found if re.search("[-_]", each))
        return list(dict.fromkeys(joined))

    @functools.cached_property
    def paths(self) -> list[str]:
        """The paths that a call works on or a prompt names, from the repository's root."""
        if call := self.call:
            return [*call.paths, *call.folders, *call.arguments]
        words = re.findall(r"[\w./-]+", self.text)
        return [each.removeprefix("./").rstrip(".") for each in words if "/" in each]

    def in_context(self, earlier: Sequence[str]) -> "Occasion | None":
        """Return a short prompt after the earlier ones; None if it is long or names nothing."""
        if not (earlier and tokens_in(self.text) <= _FOLLOW_UP_TOKENS and self.terms):
            return None
        whole = Occasion(" ".join([*earlier, self.text]))
        whole.names = [*Occasion(" ".join(earlier)).names, *self.names]
        return whole


class Judgement(NamedTuple):
    record: Record
    margin: float
    reason: Reason
    detail: str = ""
    """The reason in more exact words than `REASON_WORDING` has."""
    similarity: Similarity | None = None


class Candidates:
    """The memories that an occasion may be about, with their signals and its own."""

    def __init__(self, searcher: Searcher, occasion: Occasion, scopes: Sequence[ScopeRef]) -> None:
        self._occasion, text, call = occasion, occasion.text, occasion.call
        self._principal = searcher.principal
        told = f"{call.verb}: {text}" if call else text
        by_cues = call is None  # cues are what a person might say, and only blur a tool call
        hybrid = HybridQuery(searcher, told, scopes, SHORTLIST, wants_vector=True, by_cues=by_cues)
        hybrid.catch_up()
        self._shared = shared = SharedWords(searcher.view, occasion.terms, scopes, by_cues)
        hybrid.offer(wordy := shared.best(SHORTLIST))
        similar = hybrid.similarity()
        self._close = {c.number: c for c in similar if c.number not in shared.unavailable}
        self.incomplete_reason, self.vector = hybrid.incomplete_reason, hybrid.vector
        self._calibration = hybrid.profile.calibration
        found = filter(None, map(searcher.store.records.numbered, {**wordy, **self._close}))
        self.records = {record.number: record for record in found}
        has_cues = searcher.store.model_cues.has_any
        self._cued = {
            n for n in wordy if by_cues and n in self.records and has_cues(self.records[n].memory)
        }
        signals = {number: self._signals(record) for number, record in self.records.items()}
        self.by_words = {n: each for n, each in signals.items() if n in wordy}
        self.by_meaning = {n: each for n, each in signals.items() if n in self._close}
        self.occasion = {
            "length": math.log(min(tokens_in(text), 64) + 2),
            "store size": math.log(min(shared.store_size, _LARGEST_FITTED_STORE)),
            "telling words": math.log(1 + shared.total),
        }
        if call:
            self.occasion |= {"only reads": call.only_reads, "edits": call.verb == "Edit"}
        else:
            self.occasion |= {"asks": "?" in text or "？" in text, "lines": "\n" in text.strip()}

    def leave_out(self, memory_ids: Collection[str]) -> None:
        """Drop these, and those that are superseded or do not hold on this occasion."""
        for number, record in self.records.items():
            is_given = self._principal.is_given(record.memory, self._occasion.paths)
            if record.memory.id in memory_ids or not is_given:
                self.by_words.pop(number, None)
                self.by_meaning.pop(number, None)

    def above_floor(self) -> list[Judgement]:
        """Return the memories above the floor. Those without embeddings are judged by words."""
        margins = {}
        if not (self._calibration and self._close and not self.incomplete_reason):
            margins = self._margins("words", self.by_words, self._cued, ())
        if self._calibration:
            cued = [number for number, near in self._close.items() if near.cues is not None]
            margins = {n: each for n, each in margins.items() if n not in self._close}
            margins |= self._margins(self._calibration, self.by_meaning, cued, self.vector)
        return [self._judgement(number, margin) for number, margin in margins.items()]

    def _margins(
        self, calibration: str, candidates: ByMemory, cued: Collection[int], vector: Vector
    ) -> dict[int, float]:
        """Cues bring a memory nearer to every prompt, so those with cues meet another floor."""
        margins: dict[int, float] = {}
        for kind, has_cues in ((self._occasion.kind, False), (CUED, True)):
            group = {n: each for n, each in candidates.items() if (n in cued) == has_cues}
            if group and (floor := floor_for(calibration, kind)):
                margins |= floor.margins(group, self.occasion, vector)
        return margins

    def _signals(self, record: Record) -> dict[str, float]:
        memory, (anywhere, in_heading) = record.memory, self._shared.of(record.number)
        signals = {
            "words": anywhere,
            "heading words": in_heading,
            "coverage": anywhere / max(self._shared.total, 1) ** 0.5,
            "size": math.log(min(max(tokens_in(memory.body[:8_000]), 150), 1_500) / 300),
            "is feedback": float(memory.type == "feedback"),
        }
        if near := self._close.get(record.number):
            signals |= {"cosine": near.cosine, "heading cosine": near.heading}
            signals |= {"mean cosine": near.mean, "token match": near.token_match}
            signals |= {} if near.cues is None else {"cue cosine": near.cues}
        if call := self._occasion.call:
            signals["named"] = call.naming_in(f"{memory.description}\n{memory.body}")
            signals["named in heading"] = call.naming_in(memory.description)
        return signals

    def _judgement(self, number: int, margin: float) -> Judgement:
        near, telling = self._close.get(number), self._shared.most_telling(number)
        reasons = [f"close in meaning ({near.cosine:.2f})"] if near else []
        reasons += [f"shares the words {', '.join(telling)}"] if telling else []
        reason = Reason.BOTH if near and telling else Reason.MEANING if near else Reason.WORDS
        detail = "; ".join(reasons)
        return Judgement(self.records[number], margin * _MARGIN_UNIT, reason, detail, near)


def _names_a_subject(term: str) -> bool:
    return not (term in FILLER or term in words.STOP_WORDS or (term.isdigit() and len(term) < 3))
