"""Having the model check each new or changed memory against the earlier ones that are near it."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from pydantic import BaseModel

from fleet_memory.adapters.templates import render
from fleet_memory.capture.subjects import without_markers
from fleet_memory.core import clock, words
from fleet_memory.core.errors import FleetMemoryError
from fleet_memory.core.findings import LESSON
from fleet_memory.core.memory import SUPERSEDES, USER_SCOPE, Link, Memory, Scope
from fleet_memory.core.quotation import OF_A_REQUEST, words_of
from fleet_memory.core.records import Filters, Record, State
from fleet_memory.core.text import shorten, tokens_in
from fleet_memory.learn.claims import LEAST_QUOTE_TOKENS
from fleet_memory.learn.cues import agreed_scopes
from fleet_memory.learn.overruling import may_supersede
from fleet_memory.learn.pipeline import Request
from fleet_memory.policy.view import View
from fleet_memory.store import meta
from fleet_memory.store.change import Action
from fleet_memory.store.links import reaches_readers_of
from fleet_memory.store.marks import DISPUTED, Mark
from fleet_memory.store.principal import TEXT_MODEL
from fleet_memory.store.store import Store

_AT_ONCE = 8
_NEAREST = 3
_SHARED_WORDS = 0.2
_CHARACTERS = 700
Pair = tuple[Memory, Memory]
"""An earlier memory and a later one."""


class _Answer(BaseModel):
    overruled: dict[str, str]


def is_due(store: Store) -> bool:
    is_behind = store.get(meta.CHECKED_UP_TO) < store.records.last_sequence()
    return is_behind and bool(store.findings.consent())


def requests(store: Store, _: int) -> Iterator[Request]:
    store.index.catch_up()
    while is_due(store):
        last = store.records.last_sequence()
        changed = store.records.changed_since(store.get(meta.CHECKED_UP_TO), _AT_ONCE)
        reached = max((each.head for each in changed), default=last)
        pairs = dict(enumerate((p for each in changed for p in _pairs_with(store, each)), 1))
        settle = partial(_settle, store, pairs, reached)
        if not pairs:
            settle(_Answer(overruled={}))
            continue
        shown = {
            str(n): {"earlier": _shown(old), "later": _shown(new)}
            for n, (old, new) in pairs.items()
        }
        yield Request(str(reached), render("contradictions.md.j2"), shown, _Answer, settle, False)
        if store.get(meta.CHECKED_UP_TO) != reached:  # its answer was of no use
            return


def _pairs_with(store: Store, record: Record) -> Sequence[Pair]:
    later, view, allowed = record.memory, View(store, TEXT_MODEL), agreed_scopes(store)

    def counts(memory: Memory) -> bool:
        is_allowed = view.may_see(memory) and (allowed is None or memory.scope_ref in allowed)
        is_a_claim = memory.scope is not Scope.THREAD and memory.type != LESSON
        return is_allowed and is_a_claim and not (memory.successor or memory.validity.has_expired)

    # A rule that was learned has been compared already.
    if record.state is not State.LIVE or later.is_learned or not counts(later):
        return []
    scope_refs, terms = list({later.scope_ref, USER_SCOPE}), _terms(later)
    numbers = (
        store.index.matches(sorted(terms)[:64], scope_refs, Filters(), _NEAREST + 1)
        if terms
        else ()
    )
    near = (each.memory for each in store.verified(store.records.all_numbered(list(numbers))))
    earlier = (each for each in near if each.updated < later.updated and counts(each))
    earlier = (e for e in earlier if later.validity.spans(e.validity))  # else it is an exception
    return [(each, later) for each in earlier if _share_enough(terms, _terms(each))]


def _share_enough(terms: set[str], others: set[str]) -> bool:
    return len(terms & others) >= _SHARED_WORDS * min(len(terms), len(others))


def _terms(memory: Memory) -> set[str]:
    said = without_markers(words_of(_text_of(memory)))  # "never" is no subject that two share
    return set(words.terms(said, None)).difference(words.STOP_WORDS, OF_A_REQUEST)


def _text_of(memory: Memory) -> str:
    return memory.body or memory.description


def _shown(memory: Memory) -> str:
    text = memory.validity.before(shorten(_text_of(memory), _CHARACTERS))
    return f"({clock.iso(memory.updated)[:10]}) {text}"


def _settle(store: Store, pairs: dict[int, Pair], reached: int, answer: _Answer) -> int:
    count = 0
    for number, (old, new) in pairs.items():
        quote = answer.overruled.get(str(number), "").strip()
        if tokens_in(quote) >= LEAST_QUOTE_TOKENS and quote in _text_of(new):
            with contextlib.suppress(FleetMemoryError):
                count += _overrule(store, old, new, quote)
    store.put(meta.CHECKED_UP_TO, reached)
    return count


def _overrule(store: Store, old: Memory, seen: Memory, quote: str) -> bool:
    with store.writing() as writer:
        earlier, later = store.records.get(old.id), store.records.get(seen.id)
        if not (earlier and later and earlier.memory == old and later.memory.body == seen.body):
            return False
        new = later.memory
        if not reaches_readers_of(new, old):  # its quote would reach those who may not read it
            return True
        # The model has seen only the start of a long one, whose other facts may well hold.
        is_short = len(_text_of(old)) <= _CHARACTERS
        if is_short and may_supersede(store, old, new.scope_ref, new.validity):
            content = new.content._replace(links=(*new.links, Link(SUPERSEDES, old.id)))
            writer.apply_as_owner(Action.BUILD, new, content, new.author._replace(session=""))
            store.put(meta.SUPERSEDED_UNTOLD, [*store.get(meta.SUPERSEDED_UNTOLD), old.id])
        else:
            said = shorten(" ".join(quote.split()), 200)
            detail = f'the later memory {new.name} says "{said}"'
            store.marks.add(Mark(old.id, DISPUTED, new.id, detail, old.revision))
    return True
