from __future__ import annotations

from typing import Annotated

import typer

from fleet_memory.cli import (
    agent_doors,
    asking,
    conflicts,
    conversations,
    devices,
    doctor,
    documents,
    exporting,
    history,
    importing,
    launching,
    lint,
    memories,
    model,
    projects,
    recall,
    review,
    serve,
    sessions,
    settings,
    snapshots,
    switch,
    sync,
    teams,
    tidy,
    tokens,
    worker,
)
from fleet_memory.cli.groups import Sectioned
from fleet_memory.version import __version__

app = typer.Typer(
    cls=Sectioned,
    help="One memory for every coding agent, behind one switch.\n\nExample: fleet-memory on",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    switch,
    doctor,
    launching,
    lint,
    review,
    tidy,
    model,
    conversations,
    documents,
    asking,
    sessions,
    memories,
    recall,
    history,
    importing,
    exporting,
    projects,
    sync,
    teams,
    devices,
    serve,
    tokens,
    conflicts,
    snapshots,
    settings,
    worker,
    agent_doors,
):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fleet-memory {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
