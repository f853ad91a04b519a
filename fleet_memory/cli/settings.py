from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from fleet_memory.app.agent_names import resolve_setting, unknown_agent
from fleet_memory.app.settings import change_settings
from fleet_memory.cli.completion import setting_keys
from fleet_memory.cli.groups import group
from fleet_memory.cli.invocation import Invocation, command

app = typer.Typer(rich_markup_mode=None)
config = group(app, "config", "Read and change settings.", "set approval always")

_KEY = typer.Argument(help="A setting, or agents.NAME.KEY.", autocompletion=setting_keys)


@command(config, "get")
def get(call: Invocation, key: Annotated[str | None, _KEY] = None) -> None:
    """Print one setting, or all of them.

    Example: fleet-memory config get repo_roots
    """
    with call.runtime(create=False) as runtime:
        call.warn(*(item.message for item in runtime.settings_problems))
        if key is None:
            values = runtime.settings.to_json()
            call.result(values, (f"{name} = {json.dumps(value)}" for name, value in values.items()))
        else:
            value = runtime.settings.value(key)
            call.result({"key": key, "value": value}, [_shown(value)])


@command(config, "set")
def set_(
    call: Invocation,
    key: Annotated[str, _KEY],
    value: Annotated[str, typer.Argument(help="A list is a,b.")],
) -> None:
    """Change a setting.

    Example: fleet-memory config set repo_roots '~/repos,~/work'
    """
    with call.runtime() as runtime:
        key, unknown = resolve_setting(runtime, key)
        for each in unknown:
            call.confirm_identity(unknown_agent(runtime, each))
        sends = change_settings(runtime, {key: value})
        call.warn(*(item.message for item in runtime.settings_problems))
        stored = runtime.settings.value(key)
    result = {"key": key, "value": stored} | ({"sends": sends} if sends else {})
    call.result(result, [f"{key} = {_shown(stored)}", *sends])


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
