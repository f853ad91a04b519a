"""Arguments that several commands take."""

from __future__ import annotations

from pathlib import Path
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
Thread = Annotated[
    str, typer.Option(metavar="NAME", help="A thread or a conversation, for thread scope.")
]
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


TeamWide = Annotated[
    bool, typer.Option("--team-wide", help="For all the team's repositories, not just this one.")
]


Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Url = Annotated[str | None, typer.Option(help="The https address that callers use.")]
TlsCert = Annotated[Path | None, typer.Option(help="A PEM certificate.")]
TlsKey = Annotated[Path | None, typer.Option(help="Its private key.")]
BehindProxy = Annotated[bool, typer.Option("--behind-proxy", help="A proxy in front provides TLS.")]
AllowHost = Annotated[list[str] | None, typer.Option(help="Another name that callers reach it by.")]
