import itertools
import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from fleet_memory.app.launch import LaunchOptions, prepare_launch
from fleet_memory.cli.invocation import Commands, Invocation, command
from fleet_memory.cli.options import AgentName
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.permissions import Access
from fleet_memory.platform import terminal
from fleet_memory.platform.programs import replace_process

app = Commands()

AgentArgs = Annotated[list[str] | None, Argument(metavar="[-- ARGS]", help="The agent's.")]
Standalone = Annotated[
    bool, Option("--standalone", help="Bring everything by arguments and environment.")
]
Identity = Annotated[str, Option(help="The name that its changes are credited to.")]
Parent = Annotated[str, Option(metavar="SESSION", help="The session that starts this one.")]
Server = Annotated[
    str | None, Option(metavar="URL[#MODEL]", help="Chat with a running model server.")
]
AccessLimit = Annotated[Access, Option(help="The most that this session may ever do.")]
Deny = Annotated[
    list[str] | None, Option(metavar="RULE", help="Such as forget or save:user; repeatable.")
]
Thread = Annotated[str, Option(metavar="NAME", help="Share this thread with other launches.")]
ContinueFrom = Annotated[
    str, Option(metavar="[CONVERSATION]", help="Carry on that conversation, or the last one here.")
]


class _Launching(TyperCommand):
    """A command whose `--continue-from` may stand without a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ours = args[: args.index("--")] if "--" in args else args
        for at, (word, following) in enumerate(itertools.pairwise([*ours, "-"])):
            if word == "--continue-from" and following.startswith("-"):
                args[at] = "--continue-from=last"
        return super().parse_args(ctx, args)


@command(app, "run", example='claude --identity reviewer -- -p "review the diff"', cls=_Launching)
def run(
    call: Invocation,
    agent: AgentName,
    args: AgentArgs = None,
    standalone: Standalone = False,
    identity: Identity = "",
    parent: Parent = "",
    access: AccessLimit = Access.WRITE,
    deny: Deny = None,
    thread: Thread = "",
    continue_from: ContinueFrom = "",
    server: Server = None,
) -> None:
    """Start an agent with the shared memory."""
    agent, args, deny = call.plugins.canonical(agent), args or [], deny or []
    options = LaunchOptions(args, standalone, identity, parent, access, deny, thread, continue_from)
    if server:
        from fleet_memory.cli.chat import chat

        chat(call, agent, server, options)
        return
    with call.runtime() as runtime:
        adapter = runtime.plugins.agent(agent)
        if not adapter.find_program(runtime.machine):
            message = f"`{adapter.program}` is not on PATH. Install {adapter.title} first."
            raise InvalidInput(message)
        prepared = prepare_launch(runtime, agent, Path.cwd(), options, os.getpid())
    call.warn(*(f"fleet-memory: {limit}" for limit in prepared.limits))
    sys.stderr.flush()
    replace_process(prepared.program, prepared.args, os.environ | prepared.env)


@command(app, "launch", example="codex --standalone --json", cls=_Launching)
def launch(
    call: Invocation,
    agent: AgentName,
    args: AgentArgs = None,
    standalone: Standalone = False,
    identity: Identity = "",
    parent: Parent = "",
    access: AccessLimit = Access.WRITE,
    deny: Deny = None,
    thread: Thread = "",
    continue_from: ContinueFrom = "",
) -> None:
    """Print the environment, arguments and prompt that `run` would start an agent with."""
    args, deny = args or [], deny or []
    options = LaunchOptions(args, standalone, identity, parent, access, deny, thread, continue_from)
    with call.runtime() as runtime:
        prepared = prepare_launch(runtime, runtime.plugins.canonical(agent), Path.cwd(), options)
    call.warn(*(f"fleet-memory: {limit}" for limit in prepared.limits))
    line = terminal.with_variables(prepared.env, [prepared.program, *prepared.args])
    call.result(prepared.to_json(), [line])
