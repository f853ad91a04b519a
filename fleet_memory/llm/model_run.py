"""The single gateway to the text model: scrubbed input, a token budget, validated output."""

import json
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from fleet_memory.adapters.text_model import Completion, ModelFailed, Overloaded, RequestRefused
from fleet_memory.core import clock
from fleet_memory.core.errors import FleetMemoryError, InvalidInput, describe
from fleet_memory.core.records import RunRecord
from fleet_memory.core.redaction import redact
from fleet_memory.core.secrets import mask_secrets
from fleet_memory.core.text import shorten, storable, tokens_in
from fleet_memory.llm.personal import Pseudonyms
from fleet_memory.runtime import Runtime
from fleet_memory.store import model_work

Answer = TypeVar("Answer", bound=BaseModel)
SENT = {
    "tidy_up": "the name, description and body of each memory that lint or feedback doubts, "
    "with those findings",
    "write_cues": "the name, description and start of each memory that has no cues",
    "remember_conversations": "each conversation of the last week and from now on, "
    "the memories related to it, and earlier summaries",
}
"""What goes to the model, by the setting that allows it."""

JUNK = "It did not answer in the form that it was asked for."
_TRIES = 3
_LONGEST_SLEEP = 30
_SHORTEST_ANSWER, _LONGEST_ANSWER = 300, 64_000
_THINKING = re.compile(r"<think>(?:(?!<think>).)*?</think>", re.DOTALL)


class Paused(ModelFailed):
    pass


class OverBudget(FleetMemoryError):
    kind = "budget"


class Unusable(Exception):
    """The model answered, but not in the form that was requested."""


class RequestTooLarge(Unusable):
    """The model refused this request, most likely for its size."""


class ModelRun:
    def __init__(
        self,
        runtime: Runtime,
        work: str,
        ignores_pause: bool = False,
        budget: int | None = None,
        tries: int = _TRIES,
    ) -> None:
        self._setting = runtime.settings.model
        if not self._setting:
            raise InvalidInput("No model is set. `fleet-memory model --help` says how to set one.")
        self.model = runtime.plugins.text_model(self._setting, runtime.machine)
        self._store, self._runs = runtime.store, runtime.store.model_runs
        self._work, self._ignores_pause, self._tries = work, ignores_pause, tries
        self._budget = runtime.settings.model_tokens if budget is None else budget
        self._is_local = runtime.settings.model_is_local
        self.tokens = self._calls = self._refused_in_a_row = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._calls:
            use = (self._calls, self.tokens, self._budget)
            self._runs.record(RunRecord(clock.now(), self._work, self._setting, *use))

    def ask(self, instructions: str, data: Mapping[str, Any], shape: type[Answer]) -> Answer:
        """Send scrubbed `data` to the model, and return its answer validated as `shape`.

        `data` goes as JSON, so that no text in it can pass for the instructions.
        """
        names = Pseudonyms()
        data = _each_text(data, redact)
        data = data if self._is_local else _each_text(data, names.hide)
        prompt = json.dumps(data, ensure_ascii=False)
        text = self._untruncated_answer(instructions, prompt)
        try:
            found, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
            answer = shape.model_validate(_each_text(found, names.reveal))
        except (ValueError, RecursionError):  # pydantic's ValidationError is a ValueError
            raise Unusable from None
        self._runs.end_pause()
        return answer

    def give_up(self, reason: str, at_least: float = 0) -> Paused:
        """Pause the model's work, for longer each time, and return the error to raise."""
        self._ignores_pause = False
        self._runs.pause(self._setting, reason, at_least)
        return Paused(pause_message(self._runs.pause_of(self._setting)))

    def _untruncated_answer(self, instructions: str, prompt: str) -> str:
        """Return a complete answer, retrying with all the budget left, as reasoning may need it."""
        sent, is_the_first = tokens_in(instructions + prompt), not self.tokens
        for room in (min(sent + _SHORTEST_ANSWER * 4, _LONGEST_ANSWER // 4), _LONGEST_ANSWER):
            if (left := self._budget - self.tokens - sent) < _SHORTEST_ANSWER:
                break
            completion = self._complete(instructions, prompt, min(left, room))
            self.tokens += max(completion.tokens, 0) or sent + tokens_in(completion.text)
            text = _THINKING.sub("", completion.text).strip()
            if text and not completion.is_cut:
                return text
        if is_the_first and self.tokens:
            raise self.give_up("Its answers were cut short or empty. Raise `model_tokens`.")
        raise OverBudget(f"A run may use {self._budget:,} tokens (`model_tokens`).")

    def _complete(self, instructions: str, prompt: str, most_tokens: int) -> Completion:
        if self._store.settings().model != self._setting:
            raise Paused("The `model` setting has changed.")
        if not self._ignores_pause and self._runs.is_paused(self._setting):
            raise Paused(pause_message(self._runs.pause_of(self._setting)))
        for attempt in range(1, self._tries + 1):
            self._calls += 1
            try:
                completion = self.model.complete(instructions, prompt, most_tokens)
            except Exception as error:  # a plugin's bug pauses its work like any refusal
                reason = shorten(mask_secrets(storable(describe(error))), 400)
                if isinstance(error, Overloaded):
                    if error.seconds > _LONGEST_SLEEP or attempt == self._tries:
                        raise self.give_up(reason, error.seconds) from None
                    time.sleep(error.seconds)
                if isinstance(error, RequestRefused):
                    self._refused_in_a_row += 1
                    if self._refused_in_a_row < _TRIES:
                        raise RequestTooLarge from None
                    break
            else:
                self._refused_in_a_row = 0
                return completion
        raise self.give_up(reason)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _each_text(inner, change) for key, inner in value.items()}
    if isinstance(value, list):
        return [_each_text(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def pause_message(pause: model_work.Pause | None) -> str:
    if pause is None:
        return ""
    retry = f"It is tried again after {clock.iso(pause.until)}, or at once when `model` changes."
    if pause.until < clock.now():
        retry = "It is tried again when the worker next runs."
    return f"The model's work is paused: {pause.reason} {retry}"
