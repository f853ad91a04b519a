import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer
from typer import Argument

from fleet_memory.app.agent_names import resolve_setting, unknown_agent
from fleet_memory.app.settings import change_settings, disclosure, keyed_host, model_use, set_key
from fleet_memory.cli import output
from fleet_memory.cli.invocation import KEY_BYTES, Commands, Invocation, command, read_input
from fleet_memory.cli.options import setting_keys
from fleet_memory.core import clock

app = Commands()
config = app.group("config", "Read and change settings.", "set approval always")
_KEY = Argument(help="A setting, or agents.NAME.KEY.", autocompletion=setting_keys)
Value = Annotated[str, Argument(help="A list is a,b.")]
model = app.group("model", "See what the text model is sent, and keep its key.", "key")


@command(config, "get", example="repo_roots")
def get(call: Invocation, key: Annotated[str | None, _KEY] = None) -> None:
    """Print one setting, or all of them."""
    with call.runtime(create=False) as runtime:
        call.warn(*(item.message for item in runtime.settings_problems))
        if key is None:
            values = runtime.settings.to_json()
            call.result(values, _listing(values))
        else:
            value = runtime.settings.value(key)
            call.result({"key": key, "value": value}, [_as_text(value)])


@command(config, "set", example="repo_roots '~/repos,~/work'")
def set_(call: Invocation, key: Annotated[str, _KEY], value: Value) -> None:
    """Change a setting."""
    with call.runtime() as runtime:
        key, unknown = resolve_setting(runtime, key)
        for each in unknown:
            call.confirm_identity(unknown_agent(runtime, each))
        sends = change_settings(runtime, {key: value})
        call.warn(*(item.message for item in runtime.settings_problems))
        stored = runtime.settings.value(key)
    result = {"key": key, "value": stored} | ({"sends": sends} if sends else {})
    call.result(result, [f"{key} = {_as_text(stored)}", *sends])


def _listing(values: Mapping[str, Any]) -> Iterator[str]:
    from fleet_memory.core.settings_model import DECLARATIONS  # slow to import

    for tuning, keys in itertools.groupby(DECLARATIONS, lambda key: DECLARATIONS[key].tuning):
        yield from ["", "# Tuning: sizes and times that seldom need a change"] if tuning else []
        yield from (f"{key} = {json.dumps(values[key])}" for key in keys)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@command(model, "show")
def show(call: Invocation) -> None:
    """Show the text model, what is sent to it and what it has used.

    The `model` setting is an OpenAI-compatible address, as URL or URL#MODEL, or one of your agents,
    as AGENT or AGENT:MODEL.

    Example: fleet-memory config set model 'http://127.0.0.1:11434#qwen3'
    """
    with call.runtime(create=False) as runtime:
        setting, (runs, paused, notice) = runtime.settings.model, model_use(runtime)
        sent = list(disclosure(runtime))
    lines = [*sent, *filter(None, [notice]), *map(output.run_line, runs)]
    used = [run._asdict() | {"at": clock.iso(run.at)} for run in runs]
    call.result({"model": setting, "sends": sent, "paused": paused, "runs": used}, lines)


@command(model, "key")
def keep_key(call: Invocation) -> None:
    """Put the server's key in the keychain. It is asked for, or read from stdin."""
    with call.runtime(create=False) as runtime:
        host = keyed_host(runtime)
        if call.can_ask:
            set_key(runtime, typer.prompt("Key", hide_input=True, err=True))
        else:
            set_key(runtime, read_input(KEY_BYTES))
    call.result({"host": host}, [f"The key for {host} is in the keychain."])
