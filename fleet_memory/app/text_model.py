"""The configured text model: telling the user what is sent to it, and setting its key."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.records import RunRecord
from fleet_memory.llm.endpoint_model import EndpointModel, store_key
from fleet_memory.llm.model_run import SENT, pause_message
from fleet_memory.runtime import Runtime

_SHOWN_RUNS = 10


def disclosure(runtime: Runtime) -> Iterator[str]:
    if not runtime.settings.model:
        yield "No model is set, so nothing is sent to one."
        return
    chosen = runtime.plugins.text_model(runtime.settings.model, runtime.machine)
    masked = (
        "credentials" if runtime.settings.model_is_local else "credentials and personal identifiers"
    )
    yield f"With {masked} masked, this goes to {chosen.destination}:"
    yield "  when you run `ask`: the question, and the passages that were found for it"
    yield "  when you run `handoff --condense`: that conversation's brief"
    yield "  when two devices change the same part of a memory: its versions"
    for key, what in SENT.items():
        state = "on" if runtime.settings.value(key) else "off"
        yield f"  while {key} is on (it is {state}): {what}"


class ModelUse(NamedTuple):
    runs: list[RunRecord]
    pause_reason: str | None
    pause_notice: str


def model_use(runtime: Runtime) -> ModelUse:
    runs = runtime.store.model_runs
    pause = runs.pause_of(runtime.settings.model)
    return ModelUse(runs.latest(_SHOWN_RUNS), pause.reason if pause else None, pause_message(pause))


def keyed_host(runtime: Runtime) -> str:
    setting = runtime.settings.model
    chosen = runtime.plugins.text_model(setting, runtime.machine) if setting else None
    if not isinstance(chosen, EndpointModel):
        raise InvalidInput("Only a server takes a key. Set `model` to its address first.")
    return chosen.host


def set_key(runtime: Runtime, key: str) -> None:
    store_key(keyed_host(runtime), key.strip())
    runtime.store.model_runs.end_pause()
