"""Arguments that several commands take."""

from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.cli.completion import agent_names, memory_names
from fleet_memory.core.memory import Scope

_NAME = typer.Argument(help="A memory's name or id.", autocompletion=memory_names)
Name = Annotated[str, _NAME]
OptionalName = Annotated[str | None, _NAME]
AgentName = Annotated[
    str, typer.Argument(help="An agent's short name.", autocompletion=agent_names)
]
ScopeOption = Annotated[Scope | None, typer.Option(case_sensitive=False, help="Only this scope.")]
Thread = Annotated[str, typer.Option(metavar="ID", help="The conversation, for thread scope.")]
Agents = Annotated[
    list[str] | None,
    typer.Option(
        "--agent", metavar="AGENT", help="Only this agent; repeatable.", autocompletion=agent_names
    ),
]
AddOnly = Annotated[bool, typer.Option("--add-only", help="Touch no existing note.")]
UserMemories = Annotated[
    bool, typer.Option("--user-memories", help="Also write user-scope memories, to one file.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only this item; repeatable, and * is a wildcard."),
]
Since = Annotated[
    str | None, typer.Option(metavar="TIME", help="Not before 2026-01-31, or 7d ago.")
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="No later than then.")]
AllProjects = Annotated[bool, typer.Option("--all", help="Every project.")]
Automation = Annotated[
    bool, typer.Option("--include-automation", help="Headless runs and subagents too.")
]
Tag = Annotated[str | None, typer.Option(help="Only memories with this tag.")]
