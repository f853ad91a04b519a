"""Write the manual's reference pages from the code. A test fails if they differ."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import plugin_reference
from api_reference import USUAL_ARGUMENTS, sections
from typer.main import get_command

from fleet_memory.cli.main import SECTIONS, app
from fleet_memory.core.settings_model import DECLARATIONS, AgentModel

DOCS = Path(__file__).resolve().parent.parent / "docs"
_SHARED = ("home", "as_json", "yes")
_GENERATED = "<!-- Written by `make references`. Change the code, not this page. -->"

_COMMON_FROM = 7
"""An option that this many commands describe in the same words is explained once."""

_COMMANDS = """\
Every command takes `--home DIR`, [`--json`](json.md) and `--yes`. One that changes files outside
fleet-memory's home shows a preview and asks; with no terminal it needs `--yes` or `--dry-run`. The
project is the current folder's. `fleet-memory --help-all` lists every command, and
`fleet-memory --install-completion` sets up your shell.

Where a command lists one of these under "Also", it means:"""

_SETTINGS = """\
`fleet-memory config get [KEY]` and `config set KEY VALUE` use `config.toml` in fleet-memory's home,
which you may also edit. If it is broken, the last valid settings hold and `status` says so. A list
is typed as `a,b`."""

_VARIABLES = """\
| Variable | Meaning |
|---|---|
| `FLEET_MEMORY_HOME` | The home, unless `--home` is given. Default: `~/.fleet-memory` |
| `FLEET_MEMORY_MODEL_KEY` | [The text model's](text-model.md) key |

No setting comes from a variable, since agents filter the environment of their servers."""


def commands_page() -> str:
    commands = get_command(app).commands  # type: ignore[attr-defined]
    sections = {
        title: dict(each for name in names.split() for each in _leaves(name, commands[name]))
        for title, names in SECTIONS.items()
    }
    common = _common_options([each for leaves in sections.values() for each in leaves.values()])
    parts = ["# Commands", _GENERATED, _COMMANDS, "\n".join(common.values())]
    for title, leaves in sections.items():
        parts.append(f"## {title}")
        for name, command in leaves.items():
            parts += _command(name, command, common)
    return "\n\n".join(parts) + "\n"


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield name, command
        return
    for at, (own, inner) in enumerate(command.commands.items()):
        yield from _leaves(f"{name} {f'[{own}]' if command.has_default and not at else own}", inner)


def _shown(command: Any) -> list[Any]:
    return [each for each in command.params if each.name not in _SHARED and not each.hidden]


def _common_options(commands: list[Any]) -> dict[str, str]:
    """Return each common flag's commonest description."""
    options = (each for command in commands for each in _shown(command) if each.opts[0][0] == "-")
    counts = Counter((each.opts[0], _parameter(each)) for each in options)
    common = (each for each, count in reversed(counts.most_common()) if count >= _COMMON_FROM)
    return dict(sorted(dict(common).items()))


def _command(name: str, command: Any, common: dict[str, str]) -> Iterator[str]:
    about, _, example = command.help.partition("Example: ")
    yield from (f"### {name}", " ".join(about.split()))
    if example.split() != ["fleet-memory", *re.sub(r"\[.*?\]", "", name).split()]:
        yield f"`{example.strip()}`"
    described = {_parameter(each): each.opts[0] for each in _shown(command)}
    lines = [line for line, flag in described.items() if common.get(flag) != line]
    if also := [f"`{flag}`" for line, flag in described.items() if line not in lines]:
        lines.append(f"- Also {', '.join(also)}.")
    if lines:
        yield "\n".join(lines)


def _parameter(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = re.sub(r"[\[\]]", "", parameter.metavar or parameter.name.upper())
        name = name if parameter.required else f"[{name}]"
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
        name = "`, `".join([*parameter.opts, *parameter.secondary_opts]) + value
    choices = getattr(parameter.type, "choices", ())
    notes = [parameter.help, f"One of {', '.join(choices)}." if choices else ""]
    notes += ["Required."] if parameter.required and name.startswith("-") else []
    notes += [f"Default: {parameter.default}."] if parameter.default else []
    return f"- `{name}`: {' '.join(filter(None, notes))}".replace("*", r"\*")


def _settings_table(tuning: bool) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, about in DECLARATIONS.items():
        if about.tuning == tuning:
            words = ", ".join(f"`{choice}`" for choice in about.choices)
            meaning = f"{about.help}{f' Values: {words}.' if words else ''}"
            rows.append(f"| `{key}` | `{json.dumps(about.default)}` | {meaning} |")
    return "\n".join(rows)


def settings_page() -> str:
    own = ", ".join(f"`{key}`" for key in AgentModel.model_fields)
    for_one = f"`agents.NAME.KEY` sets one of these for one agent or identity: {own}."
    parts = ["# Settings", _GENERATED, _SETTINGS, _settings_table(False), for_one]
    parts += ["## Tuning", "These sizes and times seldom need a change.", _settings_table(True)]
    parts += ["## Variables", _VARIABLES]
    return "\n\n".join(parts) + "\n"


def api_page() -> str:
    about = (
        "[The guide](how-to/orchestrator.md) shows how these fit together. A `Folder` is a path. "
        f"Where these arguments stand without a type, they are {USUAL_ARGUMENTS}."
    )
    return "\n\n".join(["# Library reference", _GENERATED, about, *sections()]) + "\n"


def plugin_page() -> str:
    about = "[Write an adapter](how-to/write-an-adapter.md) shows how these fit together."
    parts = ["# Plugin reference", _GENERATED, about, *plugin_reference.sections()]
    return "\n\n".join(parts) + "\n"


PAGES = {
    "commands.md": commands_page,
    "settings.md": settings_page,
    "api.md": api_page,
    "plugin-api.md": plugin_page,
}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        (DOCS / file_name).write_text(page())
