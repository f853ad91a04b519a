"""Ranking conversations as wholes and by their best message, by words, meaning and date."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleet_memory.core import clock, words
from fleet_memory.core.archive_records import ConversationEntry
from fleet_memory.core.dates import Period, period_in
from fleet_memory.core.records import Filters
from fleet_memory.core.text import storable
from fleet_memory.recall.hybrid import Searcher, SemanticSearch
from fleet_memory.recall.semantic_client import SemanticQuery
from fleet_memory.store.conversations import ConversationQuery
from fleet_memory.store.traces import ERASED

_CONSIDERED = 300
_RELATED = 0.35
"""Higher than for memories: among thousands of messages, some are near by chance."""
_WORDS_WEIGHT = 0.6
_WHOLE_WEIGHT = 0.6
_DATE_WEIGHT = 0.6
_MOST_TERMS = 12
_MOST_OF_A_PERIOD = 50
_ABOUT_TALKING = {"talk", "discuss", "say", "said", "work", "conversation", "conversations"}
"""A question with a date and only these words asks for all of that time."""
_K1, _B = 1.2, 0.75
"""BM25's usual constants."""


class RankedMessage(NamedTuple):
    conversation: str
    entry: ConversationEntry
    cosine: float


def rank_messages(searcher: Searcher, among: ConversationQuery, text: str) -> list[RankedMessage]:
    """Return the matching messages: the best conversation's first, and within each the best."""
    stored = searcher.store.archive().search(among)
    spans, period = stored.spans(), period_in(text[:1_000], clock.now())
    if not spans:
        return []
    terms = words.terms(storable(text))
    question = SemanticQuery(text, list(spans), Filters(), _CONSIDERED // 3, stored.last_message())
    hybrid = SemanticSearch(searcher, question._replace(corpus="conversations"))
    by_words = stored.matches(terms, _CONSIDERED, hybrid.deadline)
    hybrid.offer(by_words)
    counts = [stored.counts(term, hybrid.deadline) for term in terms[:_MOST_TERMS]]
    cosines = {each.number: each.cosine for each in hybrid.similarity()}
    timely = {id_: _timeliness(*span, period) for id_, span in spans.items()} if period else {}
    wanted = {*by_words, *(n for n, cosine in cosines.items() if terms and cosine >= _RELATED)}
    if period and set(words.terms(period.rest)) <= _ABOUT_TALKING | words.STOP_WORDS:
        within = [id_ for id_ in timely if timely[id_] == 1]
        wanted.update(stored.openings(within[-_MOST_OF_A_PERIOD:]))
    messages = {n: each for n, each in stored.messages(wanted).items() if each[1].text != ERASED}

    def best_of_each(scores: Mapping[int, float]) -> dict[str, float]:
        numbers = sorted(messages.keys() & scores.keys(), key=scores.__getitem__)
        return {messages[number][0]: scores[number] for number in numbers}

    # A match by words that is not among the nearest is no nearer than the last of those.
    least = min(cosines.values(), default=0)
    has_all = bool(cosines) and not hybrid.incomplete_reason
    meaning = {n: cosines.get(n, least) for n in messages if n in cosines or has_all}
    own = hybrid.fuse(by_words, meaning, _WORDS_WEIGHT)
    best = hybrid.fuse(best_of_each(by_words), best_of_each(meaning), _WORDS_WEIGHT)
    whole = _whole_scores(counts, stored.lengths({id_ for id_, _ in messages.values()}), len(spans))

    def rank(number: int) -> tuple[float, float, float]:
        id_ = messages[number][0]
        score = best.get(id_, 0) + _WHOLE_WEIGHT * whole[id_] + _DATE_WEIGHT * timely.get(id_, 0)
        return score, spans.get(id_, (0, 0))[1], own.get(number, 0)

    order = sorted(messages, key=rank, reverse=True)
    return [RankedMessage(*messages[number], cosines.get(number, 0)) for number in order]


def _whole_scores(
    counts: Sequence[Mapping[str, int]], lengths: Mapping[str, int], conversations: int
) -> dict[str, float]:
    """Return each conversation's BM25 as a share of the best, counting messages for words."""
    usual, scores = sum(lengths.values()) / max(len(lengths), 1), dict.fromkeys(lengths, 0.0)
    for having in counts:
        rarity = math.log(1 + (max(conversations - len(having), 0) + 0.5) / (len(having) + 0.5))
        for id_ in having.keys() & lengths.keys():
            damping = _K1 * (1 - _B + _B * lengths[id_] / usual)
            scores[id_] += rarity * having[id_] / (having[id_] + damping)
    top = max(scores.values(), default=0) or 1
    return {id_: score / top for id_, score in scores.items()}


def _timeliness(started: float, updated: float, period: Period) -> float:
    """Return 1 for a conversation within the period, and less for one soon after it."""
    if updated < period.start:
        return 0
    return 1 if started < period.end else 0.8 * math.exp((period.end - started) / (7 * clock.DAY))
