import os
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from fleet_memory.adapters.machine import Machine
from fleet_memory.app import throwaway
from fleet_memory.app.launch import LaunchOptions, prepare_launch
from fleet_memory.cli.invocation import Commands, Invocation, command
from fleet_memory.cli.launch import AgentArgs
from fleet_memory.cli.sync import report_sync
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.remote_urls import checked_url
from fleet_memory.core.text import counted
from fleet_memory.platform.programs import run_to_its_end
from fleet_memory.runtime import Runtime
from fleet_memory.sync.joining import Invitation

app = Commands()
Agent = Annotated[str, Argument(help="The agent to run. Without one, all are switched on.")]
_REMOTE, _KEY, _CODE = "FLEET_MEMORY_REMOTE", "FLEET_MEMORY_KEY", "FLEET_MEMORY_CODE"


@command(app, "attach", example='claude -- -p "fix the build"')
def attach(call: Invocation, agent: Agent = "", args: AgentArgs = None) -> None:
    """Give a container or CI runner this project's memory, run an agent, and deliver its changes.

    It reads FLEET_MEMORY_REMOTE and FLEET_MEMORY_KEY, and for an encrypted remote
    FLEET_MEMORY_CODE.
    """
    # Neither the agent nor the worker needs them.
    url, key, code = (os.environ.pop(name, "").strip() for name in (_REMOTE, _KEY, _CODE))
    if not url:
        raise InvalidInput(f"Set {_REMOTE} to the remote's URL, and {_KEY} to its key.")
    given = Invitation(checked_url(url, Path.cwd()), key, code)
    adapter = call.plugins.agent(call.plugins.canonical(agent)) if agent else None
    if adapter and not adapter.find_program(Machine(os.environ)):
        raise InvalidInput(f"`{adapter.program}` is not on PATH. Install {adapter.title} first.")
    with throwaway.job_in(call.home, call.runtime, given) as attaching:
        with attaching, call.runtime() as runtime:
            _attach(call, runtime, given, [adapter.name] if adapter else [])
            if adapter is None:
                return report_sync(call, runtime, throwaway.deliver(runtime))
            options = LaunchOptions(args or ())
            prepared = prepare_launch(runtime, adapter.name, Path.cwd(), options, os.getpid())
        call.warn(*(f"fleet-memory: {limit}" for limit in prepared.limits))
        exit_code = run_to_its_end(prepared.program, prepared.args, os.environ | prepared.env)
        with call.runtime() as runtime:
            reports = throwaway.deliver(runtime)
    if unsent := sum(each.status.waiting for each in reports):
        changes = counted(unsent, "change")
        call.warn(f"fleet-memory: this key may only read, so {changes} stayed here.")
    raise typer.Exit(exit_code)


def _attach(call: Invocation, runtime: Runtime, given: Invitation, agents: list[str]) -> None:
    throwaway.attach(runtime, given, agents)
    if not throwaway.has_own_memories(runtime):
        call.warn(
            "fleet-memory: the remote has none of your own memories for this project. What "
            "is saved here reaches you only on a device that has run "
            f"`fleet-memory sync --remote {given.url}`."
        )
