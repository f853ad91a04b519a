from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from fleet_memory.background.jobs import JOBS, is_due
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.model import disclosure
from fleet_memory.conversations.following import follow_the_switch
from fleet_memory.core.locks import holding
from fleet_memory.core.settings import write_setting
from fleet_memory.core.worker_link import wake_worker
from fleet_memory.llm.model_run import SENT

app = typer.Typer()
config = typer.Typer(help="Read and change settings.", no_args_is_help=True)
app.add_typer(config, name="config")


@command(config, "get")
def get(call: Invocation, key: Annotated[str | None, typer.Argument()] = None) -> None:
    """Print one setting, or all of them.

    Example: fleet-memory config get repo_roots
    """
    with call.runtime(create=False) as runtime:
        call.warn(*(item.message for item in runtime.attention if item.kind == "settings"))
        if key is None:
            values = runtime.settings.model_dump(mode="json")
            call.result(values, (f"{name} = {json.dumps(value)}" for name, value in values.items()))
        else:
            value = runtime.settings.value(key)
            call.result({"key": key, "value": value}, [_shown(value)])


@command(config, "set")
def set_(call: Invocation, key: str, value: str) -> None:
    """Change a setting.

    Example: fleet-memory config set repo_roots '~/repos,~/work'
    """
    with call.runtime() as runtime, holding(runtime.home.lock("settings"), 10):
        if key == "model" and value:
            runtime.plugins.text_model(value, runtime.machine)
        write_setting(runtime.home.config, key, value)
        runtime.reload_settings()
        call.warn(*(item.message for item in runtime.attention if item.kind == "settings"))
        stored = runtime.settings.value(key)
        sends = list(disclosure(runtime)) if key == "model" or (key in SENT and stored) else []
        follow_the_switch(runtime)
        if any(is_due(runtime, job) for job in JOBS):
            wake_worker(runtime.home, runtime.machine.env)
    if key.startswith("agents.") and (name := key.split(".")[1]) not in call.plugins.agents:
        call.warn(f"No agent is named {name!r}, so it is taken for a launch's identity.")
    result = {"key": key, "value": stored} | ({"sends": sends} if sends else {})
    call.result(result, [f"{key} = {_shown(stored)}", *sends])


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
