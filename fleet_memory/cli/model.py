from __future__ import annotations

import sys
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli import wording
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.llm.endpoint_model import EndpointModel
from fleet_memory.llm.keys import store_key
from fleet_memory.llm.model_run import SENT, pause_message
from fleet_memory.llm.model_state import latest_runs, pause_of, resume
from fleet_memory.runtime import Runtime

app = typer.Typer()

_SHOWN_RUNS = 10


class Action(StrEnum):
    SHOW = "show"
    KEY = "key"


@command(app, "model")
def model(call: Invocation, action: Annotated[Action, typer.Argument()] = Action.SHOW) -> None:
    """Show the text model, what is sent to it and what it has used; or put its key in the keychain.

    The `model` setting is an OpenAI-compatible address, as URL or URL#MODEL, or one of your agents,
    as AGENT or AGENT:MODEL.

    Example: fleet-memory config set model 'http://127.0.0.1:11434#qwen3'
    """
    with call.runtime(create=False) as runtime:
        setting = runtime.settings.model
        if action is Action.KEY:
            return _store_key(call, runtime)
        runs, paused = (
            latest_runs(runtime.store.db, _SHOWN_RUNS),
            pause_of(runtime.store.db, setting),
        )
        sent = list(disclosure(runtime))
    lines = [*sent, *filter(None, [pause_message(paused)]), *map(wording.run_line, runs)]
    used = [run._asdict() | {"at": clock.iso(run.at)} for run in runs]
    data = {"model": setting, "sends": sent, "paused": paused and paused.reason, "runs": used}
    return call.result(data, lines)


def disclosure(runtime: Runtime) -> Iterator[str]:
    if not runtime.settings.model:
        yield "No model is set, so nothing is sent to one."
        return
    chosen = runtime.plugins.text_model(runtime.settings.model, runtime.machine)
    masked = "credentials" if chosen.is_local else "credentials and personal identifiers"
    yield f"With {masked} masked, this goes to {chosen.destination}:"
    yield "  when you run `ask`: the question, and the passages that were found for it"
    yield "  when two devices change the same part of a memory: its versions"
    for key, what in SENT.items():
        state = "on" if runtime.settings.value(key) else "off"
        yield f"  while {key} is on (it is {state}): {what}"


def _store_key(call: Invocation, runtime: Runtime) -> None:
    setting = runtime.settings.model
    chosen = runtime.plugins.text_model(setting, runtime.machine) if setting else None
    if not isinstance(chosen, EndpointModel):
        raise InvalidInput("Only a server takes a key. Set `model` to its address first.")
    key = typer.prompt("Key", hide_input=True, err=True) if call.can_ask else sys.stdin.read()
    store_key(chosen.host, key.strip())
    resume(runtime.store.db)
    call.result({"host": chosen.host}, [f"The key for {chosen.host} is in the keychain."])
