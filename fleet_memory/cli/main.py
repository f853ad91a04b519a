"""The `fleet-memory` command. A command's module is imported only when that command is used."""

import functools
import importlib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fleet_memory.cli.groups import SECTIONS, summary
from fleet_memory.version import __version__

_MODULES = {
    "switch": "on off status retry uninstall",
    "memories": "save show list edit patch pin unpin limit",
    "history": "forget restore log revert",
    "recall": "search pack",
    "ask": "ask profile",
    "serve": "serve ui",
    "imports": "import",
    "exports": "export",
    "settings": "config",
    "launch": "run launch",
    "doctor": "doctor logs",
    "agent_commands": "mcp hook",
    "team_server": "team-server",
}
"""The commands of each module. Any other command has a module of its own name."""
_NAMES = " ".join(SECTIONS.values()).split()


@functools.cache
def _commands_of(module: str) -> Mapping[str, Any]:
    loaded = importlib.import_module(f"fleet_memory.cli.{module}")
    return typer.main.get_group(loaded.app).commands


class _LazyCommands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if name not in _NAMES:
            raise KeyError(name)
        modules = (module for module, names in _MODULES.items() if name in names.split())
        return _commands_of(next(modules, name))[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_NAMES)

    def __len__(self) -> int:
        return len(_NAMES)


class _Root(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _LazyCommands()  # type: ignore[assignment]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                rows = [(f"{name:13}", summary(self.commands[name])) for name in names.split()]
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_Root,
    help="One memory for every coding agent, behind one switch.\n\nExample: fleet-memory on",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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
