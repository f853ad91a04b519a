from __future__ import annotations

import typer

from fleet_memory.app.text_model import disclosure, keyed_host, set_key
from fleet_memory.app.work import model_runs
from fleet_memory.cli import output
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import KEY_BYTES, Invocation, command, read_input
from fleet_memory.core import clock
from fleet_memory.llm.model_run import pause_message

app = typer.Typer(rich_markup_mode=None)
model = group(app, "model", "See what the text model is sent, and keep its key.", "key")

_SHOWN_RUNS = 10


@command(model, "show")
def show(call: Invocation) -> None:
    """Show the text model, what is sent to it and what it has used.

    The `model` setting is an OpenAI-compatible address, as URL or URL#MODEL, or one of your agents,
    as AGENT or AGENT:MODEL.

    Example: fleet-memory config set model 'http://127.0.0.1:11434#qwen3'
    """
    with call.runtime(create=False) as runtime:
        setting, (runs, paused) = runtime.settings.model, model_runs(runtime, _SHOWN_RUNS)
        sent = list(disclosure(runtime))
    lines = [*sent, *filter(None, [pause_message(paused)]), *map(output.run_line, runs)]
    used = [run._asdict() | {"at": clock.iso(run.at)} for run in runs]
    data = {"model": setting, "sends": sent, "paused": paused and paused.reason, "runs": used}
    call.result(data, lines)


@command(model, "key")
def key(call: Invocation) -> None:
    """Put the server's key in the keychain. It is asked for, or read from stdin.

    Example: fleet-memory model key
    """
    with call.runtime(create=False) as runtime:
        host = keyed_host(runtime)
        typed = (
            typer.prompt("Key", hide_input=True, err=True)
            if call.can_ask
            else read_input(KEY_BYTES)
        )
        set_key(runtime, typed)
    call.result({"host": host}, [f"The key for {host} is in the keychain."])
