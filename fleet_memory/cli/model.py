from __future__ import annotations

import sys
from enum import StrEnum
from typing import Annotated

import typer

from fleet_memory.cli import wording
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.core import clock
from fleet_memory.llm.choice import disclosure, keyed_host, set_key
from fleet_memory.llm.model_run import pause_message
from fleet_memory.llm.model_state import latest_runs, pause_of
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


def _store_key(call: Invocation, runtime: Runtime) -> None:
    host = keyed_host(runtime)
    key = typer.prompt("Key", hide_input=True, err=True) if call.can_ask else sys.stdin.read()
    set_key(runtime, key)
    call.result({"host": host}, [f"The key for {host} is in the keychain."])
