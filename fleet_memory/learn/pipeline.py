"""The one way in which the text model works in the background: gather, ask, check, apply."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from fleet_memory.core import clock
from fleet_memory.core.errors import Stopped
from fleet_memory.core.records import NO_BUDGET
from fleet_memory.llm.model_run import JUNK, ModelRun, OverBudget, Paused, RequestTooLarge, Unusable
from fleet_memory.runtime import Runtime
from fleet_memory.store.store import Store

BY_COMMAND = "learn"
"""The work of a run that the user has asked for and seen the cost of. No budget counts it."""
IN_THE_BACKGROUND = ("summaries", "beliefs", "rules", "contradictions", "cues", "tidy-up")
_LEAST_TOKENS = 2_000


class Request(NamedTuple):
    """One question to the model."""

    about: str
    """What it is about. After an unusable answer, a run does not ask about that again."""
    instructions: str
    data: Mapping[str, Any]
    shape: type[BaseModel]
    settle: Callable[[Any], int]
    """Checks the answer, applies it and returns how much it gave. It may raise `Unusable`."""
    can_shrink: bool = True
    """Whether it would be gathered smaller in less room."""


Gather = Callable[[int], Iterator[Request]]
"""Yields a job's requests, each after the last is settled, with about so many tokens of text."""


@dataclass
class Outcome:
    answered: int = 0
    made: int = 0
    unusable: list[str] = field(default_factory=list)
    """What the requests were about whose answers were discarded."""
    stopped: Exception | None = None
    """What left work undone: a pause, the end of the budget, or the user."""
    tokens: int = 0
    complaint: str = JUNK


def left_today(store: Store) -> int:
    used = store.model_runs.tokens_since(clock.now() - clock.DAY, IN_THE_BACKGROUND)
    return int(store.settings().daily_tokens) - used


def has_tokens_left(store: Store) -> bool:
    return left_today(store) >= min(_LEAST_TOKENS, max(store.settings().daily_tokens, 1))


def room_for(runtime: Runtime, work: str) -> int:
    """Return how many tokens of text a request may have. In the background a run makes several."""
    budget = int(runtime.settings.model_tokens)
    return budget * 3 // 2 if work == BY_COMMAND else budget // 3


def work_through(
    runtime: Runtime, work: str, gather: Gather, is_asked: bool, pauses_at_junk: bool = True
) -> Outcome:
    """Run a job to its end, or to that of its budget.

    A job that the user `is_asked` for ignores a pause, and the budget of the day.
    """
    outcome, budget, room = Outcome(), runtime.settings.model_tokens, room_for(runtime, work)
    if not is_asked:
        budget = min(budget, left_today(runtime.store))
        room = min(room, budget // 2)
    with ModelRun(runtime, work, is_asked, NO_BUDGET if work == BY_COMMAND else budget) as run:
        try:
            while not _ask_all(run, gather(room), outcome):
                room //= 3  # this ends, since the third refusal in a row pauses the work
            if outcome.unusable and pauses_at_junk:
                raise run.give_up(outcome.complaint)
        except (OverBudget, Paused, Stopped) as error:
            outcome.stopped = error
        outcome.tokens = run.tokens
    return outcome


def _ask_all(run: ModelRun, requests: Iterator[Request], outcome: Outcome) -> bool:
    """Return False if a request has to be gathered again, in less room."""
    for request in (each for each in requests if each.about not in outcome.unusable):
        try:
            outcome.made += request.settle(
                run.ask(request.instructions, request.data, request.shape)
            )
            outcome.answered += 1
        except Unusable as error:
            if isinstance(error, RequestTooLarge) and request.can_shrink:
                return False
            outcome.unusable.append(request.about)
            outcome.complaint = str(error) or JUNK
    return True
