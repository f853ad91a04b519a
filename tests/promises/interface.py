"""What the user docs show, a promise a line. Run as a script, it adds new ones to the listing."""

import dataclasses
import enum
import functools
import inspect
import re
import runpy
import sys
import tempfile
import typing
from pathlib import Path

from typer.main import get_command

import fleet_memory
import fleet_memory.plugin
import fleet_memory.testing
from fleet_memory.adapters import specs
from fleet_memory.adapters.manager import Plugins
from fleet_memory.cli.main import app
from fleet_memory.core.settings_model import DECLARATIONS, AgentModel, SettingsModel
from fleet_memory.mcp.definitions import TOOLS
from fleet_memory.platform.home import Home
from fleet_memory.web.console.request import Console
from fleet_memory.web.server import all_routes
from fleet_memory.web.site import Site
from promises.json_page import PAGE, named_keys

LISTING = Path(__file__).with_name("interface.txt")
ROOT = Path(__file__).parents[2]
_FOR_CONTRIBUTORS = ("architecture.md", "contributing.md", "performance.md")


@functools.cache
def _manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/adapter/*.py")]
    return "\n".join(page.read_text() for page in pages if page.name not in _FOR_CONTRIBUTORS)


@functools.cache
def shown_names():
    """The words that stand in the manual's code spans and blocks."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]*`", _manual(), re.S))))


def promises():
    found = [*_command(get_command(app), "command"), *_routes(), *_settings(), *_outputs()]
    for tool in TOOLS:
        found += _schema(f"tool {tool['name']}", tool["inputSchema"])
    found += (f"source {name}" for name in Plugins().sources)
    for name, hook in vars(specs).items():
        found += _call(f"hook {name}", hook) if name.startswith("fleet_memory_") else ()
    for module in (fleet_memory, fleet_memory.plugin, fleet_memory.testing):
        for name in module.__all__:
            found += _python(f"python {module.__name__}.{name}", getattr(module, name))
    reference = runpy.run_path(str(ROOT / "scripts/api_reference.py"))
    for name, group in reference["groups"]().items():
        for method in (each for each in vars(group) if not each.startswith("_")):
            found += _call(f"python fleet.{name}.{method}", getattr(group, method))
    for kind, names in reference["records"]().items():
        found += (f"value {kind.__name__}.{name}" for name in names)
    return set(found)


def _choices(kind):
    if inspect.isclass(kind) and issubclass(kind, enum.Enum):
        return [member.value for member in kind]
    if typing.get_origin(kind) is typing.Literal:
        return list(typing.get_args(kind))
    return [choice for inner in typing.get_args(kind) for choice in _choices(inner)]


def _command(command, path):
    """A line that says what is required goes too when something new is."""
    required = [
        p.opts[0] if p.opts[0][0] == "-" else "ARGUMENT" for p in command.params if p.required
    ]
    yield f"{path} needs: {' '.join(required)}".rstrip()
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in (each for each in command.params if not each.hidden):
        if each in arguments:
            names = [f"argument {arguments.index(each) + 1}"]
        else:
            names = [
                name + " VALUE" * (not each.is_flag) for name in each.opts + each.secondary_opts
            ]
        yield from (f"{path} {name}" for name in names)
        yield from (f"{path} {names[0]} = {c}" for c in getattr(each.type, "choices", ()))
    if getattr(command, "has_default", False):
        yield f"{path} defaults to {next(iter(command.commands))}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from _command(inner, f"{path} {name}")


def _schema(path, schema):
    yield f"{path}: {schema['type']}"
    yield from (f"{path} = {choice}" for choice in schema.get("enum", ()))
    if schema["type"] == "object":
        yield f"{path} needs: {' '.join(schema.get('required', ()))}".rstrip()
    for name, inner in schema.get("properties", {}).items():
        yield from _schema(f"{path}.{name}", inner)
    if "items" in schema:
        yield from _schema(f"{path}[]", schema["items"])


def _routes():
    site = Site(Home(Path(tempfile.gettempdir(), "unused")), {}, "http://127.0.0.1:8787")
    for route in all_routes(site, Console(site))[0]:
        if f"`{route.path}`" in _manual():
            yield from (f"route {method} {route.path}" for method in route.methods - {"HEAD"})


def _outputs():
    """test_outputs.py checks that page against the commands themselves."""
    for code, meaning in re.findall(r"(?m)^\| `(\d)` \| (.+) \|$", PAGE.read_text()):
        yield f"exit {code}: {meaning}"
    for label, keys in named_keys().items():
        yield from (f"json {label}: {key}" for key in keys)


def _settings():
    for prefix, model in (("", SettingsModel), ("agents.NAME.", AgentModel)):
        for key in model.model_fields:
            yield f"setting {prefix}{key}"
            yield from (f"setting {prefix}{key} = {c}" for c in DECLARATIONS[key].choices)


def _call(path, function):
    given = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [p.name for p in given if p.default is p.empty and "VAR" not in p.kind.name]
    yield f"{path}() needs: {' '.join(needed)}".rstrip()
    for position, each in enumerate(given, 1):
        has_a_position = each.kind != each.KEYWORD_ONLY and (
            each.name in needed or inspect.isroutine(function)
        )
        if has_a_position or each.name in shown_names():
            yield f"{path}({each.name})" + f" at {position}" * has_a_position


def _is_ours(value):
    return getattr(value, "__module__", "").startswith("fleet_memory")


def _python(path, value):
    yield path
    if inspect.ismodule(value):
        for name, inner in vars(value).items():
            if not name.startswith("_") and inspect.isclass(inner) and _is_ours(inner):
                yield from _python(f"{path}.{name}", inner)
    elif inspect.isclass(value):
        yield from _class(path, value)
    elif inspect.isfunction(value):
        yield from _call(path, value)


def _class(path, kind):
    ours = list(filter(_is_ours, kind.__mro__))
    yield from (f"{path} is a {base.__name__}" for base in ours[1:])
    is_a_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    is_made_by_users = f"{kind.__name__}(" in _manual() or ".plugin." in path
    if is_made_by_users and (is_a_record or any("__init__" in vars(base) for base in ours)):
        yield from _call(path, kind)
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in (name for name in names & shown_names() if not name.startswith("_")):
        member = getattr(kind, name, None)
        yield f"{path}.{name}"
        if inspect.isroutine(member) and _is_ours(member) and not name.startswith("test_"):
            yield from _call(f"{path}.{name}", member)


if __name__ == "__main__":
    kept = set(LISTING.read_text().splitlines()) if LISTING.exists() else set()
    LISTING.write_text("".join(f"{line}\n" for line in sorted(kept | promises())))
    sys.exit("".join(f"Gone: {line}\n" for line in sorted(kept - promises())) or None)
