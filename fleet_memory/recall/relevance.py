"""Whether a memory matters enough for a prompt to be handed over unasked.

Each kind of evidence counts by how far it stands above the other memories', so that one floor
suits a store of ten notes and one of thousands. `benchmarks/coding_notes` set the weights.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.core import words
from fleet_memory.core.memory import ScopeRef
from fleet_memory.recall.common_words import FILLER, GENERIC
from fleet_memory.recall.semantic_client import Similarity
from fleet_memory.store.store import Store

_FLOOR = 0.7
_FLOOR_BY_WORDS_ALONE = 0.8
_GENERIC_WEIGHT = 0.3
_USUAL_COSINE = 0.13
_WORDS_FOR_ANOTHER_SCRIPT = 1.5
_COMMON = 150
"""A term in this many memories tells little, and looking further would cost time."""
_COUNTED = 5_000
_EDGE_CHARACTERS = 1_000
_EDGE_TERMS = 24
_LAST_LATIN = "\u024f"


class Judgement(NamedTuple):
    number: int
    margin: float
    """How far the memory's score is above the relevance floor."""
    similarity: Similarity | None
    why: str


class Prompt:
    def __init__(self, text: str) -> None:
        # In a long paste, the request is at the start and the error at the end.
        start, end = text[:_EDGE_CHARACTERS], text[_EDGE_CHARACTERS:][-_EDGE_CHARACTERS:]
        subjects = [t for t in words.terms(f"{start} {end}", most=None) if _names_a_subject(t)]
        self.terms = list(dict.fromkeys(subjects[:_EDGE_TERMS] + subjects[-_EDGE_TERMS:]))
        letters = [char for char in start if char.isalpha()]
        self._is_latin = 2 * sum(char > _LAST_LATIN for char in letters) <= len(letters)
        self._shared: dict[int, dict[str, float]] = defaultdict(dict)
        self._in_heading: dict[int, float] = defaultdict(float)
        self._scale = 1.0

    def look_up(
        self, store: Store, places: Sequence[ScopeRef], unavailable: set[int]
    ) -> dict[int, float]:
        """Score each memory by the words it shares with the prompt, rarer ones weighing more."""
        count = max(store.records.count(places, most=_COUNTED), 1)
        total = 0.0
        for term, (anywhere, in_heading) in store.index.postings(
            self.terms, places, _COMMON
        ).items():
            is_common = len(anywhere) == _COMMON
            anywhere = [number for number in anywhere if number not in unavailable]
            rarity = math.log((count + 1) / (len(anywhere) + 0.5)) / math.log((count + 1) / 1.5)
            weight = min(max(rarity, 0), 1) * (_GENERIC_WEIGHT if term in GENERIC else 1)
            total += weight
            if not is_common:
                for number in anywhere:
                    self._shared[number][term] = weight
                for number in in_heading:
                    self._in_heading[number] += weight
        self._scale = max(total, 1) ** -0.5
        return {number: self._words(number) + self._heading(number) for number in self._shared}

    def judge(
        self, close: Sequence[Similarity], unembedded: Sequence[int], english_only: bool
    ) -> list[Judgement]:
        """Return the memories above the floor, best first. `unembedded` are scored by words."""
        rivals = sorted(map(self._words, self._shared), reverse=True)[1:4]
        rival_words = sum(rivals) / 3
        others = sorted((each.cosine for each in close), reverse=True)[3:]
        background = sum(others) / len(others) if others else _USUAL_COSINE
        judged = []
        for near in close:
            number = near.number
            # To an English model, any two texts in another script look alike.
            blind = english_only and not self._is_latin
            if not blind or sum(self._shared.get(number, {}).values()) >= _WORDS_FOR_ANOTHER_SCRIPT:
                semantic = near.cosine - 0.4 * background + near.token_match
                wording = (
                    0.2 * self._words(number) - 0.15 * rival_words + 0.1 * self._heading(number)
                )
                judged.append(self._judgement(number, semantic + wording - _FLOOR, near))
        for number in unembedded:
            wording = self._words(number) + self._heading(number) - 0.5 * rival_words
            judged.append(self._judgement(number, (wording - _FLOOR_BY_WORDS_ALONE) / 4, None))
        return sorted((each for each in judged if each.margin >= 0), key=lambda each: -each.margin)

    def _judgement(self, number: int, margin: float, near: Similarity | None) -> Judgement:
        shared = self._shared.get(number, {})
        telling = sorted(shared, key=shared.__getitem__, reverse=True)[:5]
        reasons = [f"close in meaning (cosine {near.cosine:.2f})"] if near else []
        reasons += [f"shares the words {', '.join(telling)}"] if telling else []
        return Judgement(number, margin, near, "; ".join(reasons))

    def _words(self, number: int) -> float:
        return sum(self._shared.get(number, {}).values()) * self._scale

    def _heading(self, number: int) -> float:
        return self._in_heading.get(number, 0) * self._scale


def _names_a_subject(term: str) -> bool:
    return not (term in FILLER or term in words.STOP_WORDS or (term.isdigit() and len(term) < 3))
