"""The configured text model: telling the user what is sent to it, and setting its key."""

from __future__ import annotations

from collections.abc import Iterator

from fleet_memory.core.errors import InvalidInput
from fleet_memory.llm.endpoint_model import EndpointModel, store_key
from fleet_memory.llm.model_run import SENT
from fleet_memory.runtime import Runtime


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


def keyed_host(runtime: Runtime) -> str:
    setting = runtime.settings.model
    chosen = runtime.plugins.text_model(setting, runtime.machine) if setting else None
    if not isinstance(chosen, EndpointModel):
        raise InvalidInput("Only a server takes a key. Set `model` to its address first.")
    return chosen.host


def set_key(runtime: Runtime, key: str) -> None:
    store_key(keyed_host(runtime), key.strip())
    runtime.store.model_runs.end_pause()
