"""Help for the commands that agents run. `fleet_memory.main` starts them, to skip our imports."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from fleet_memory.app.mcp_clients import client_config, is_switched_on
from fleet_memory.cli.invocation import Invocation, command
from fleet_memory.cli.options import AgentName
from fleet_memory.core.permissions import Access
from fleet_memory.hooks.forward import run_hook
from fleet_memory.mcp.stdio import serve

app = typer.Typer(rich_markup_mode=None)


@command(app, "mcp")
def mcp(
    call: Invocation,
    agent: Annotated[str, typer.Option(help="The agent that is served.")] = "mcp",
    project: Annotated[str, typer.Option(metavar="DIR", help="Default: the current folder.")] = "",
    access: Annotated[Access, typer.Option(help="The most that it may do.")] = Access.WRITE,
    print_config: Annotated[
        str,
        typer.Option(
            metavar="CLIENT",
            help="Print what to paste into claude-desktop, vscode, zed, windsurf, cline or other.",
        ),
    ] = "",
) -> None:
    """Serve the memory tools over stdio. Agents run this.

    Example: fleet-memory mcp --agent claude
    """
    if print_config:
        with call.runtime() as runtime:
            file, config = client_config(runtime, print_config)
            call.warn(
                f"Merge this into {file}."
                + " Then run `fleet-memory on`." * (not is_switched_on(runtime))
            )
        print(json.dumps(config, indent=2))
        return
    options = {"home": str(call.home.root), "agent": agent, "access": access}
    serve(options | ({"project": project} if project else {}))


@command(app, "hook")
def hook(
    call: Invocation,
    agent: AgentName,
    event: Annotated[str, typer.Argument(help="Such as SessionStart.")],
) -> None:
    """Answer an agent's hook, with its payload on stdin. Agents run this.

    Example: echo '{}' | fleet-memory hook claude SessionStart
    """
    run_hook([agent, event], {"home": str(call.home.root)})
