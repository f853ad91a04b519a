"""The manual's page on the plugin API, from its signatures and docstrings."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

from api_reference import bullets, records

from fleet_memory import plugin
from fleet_memory.adapters import specs

_FOR_THE_HOST = ("to_json", "from_json", "events_of", "head_events")
# Adapters use the methods of these. Of the other values that the host shares, only the fields.
_WITH_METHODS = ("adapters", "configedit", "core.dialect", "core.frontmatter")


def sections() -> Iterator[str]:
    yield "## Hooks"
    yield "Mark your function with `@hookimpl`."
    hooks = [name for name in vars(specs) if name.startswith("fleet_memory_")]
    yield "\n".join(f"- {_function(_node(getattr(specs, name)))}" for name in hooks)
    yield "## fleet_memory.plugin"
    names = (name for name in plugin.__all__ if name not in ("hookimpl", "transcripts"))
    yield from _entries({name: getattr(plugin, name) for name in names})
    yield "## fleet_memory.plugin.transcripts"
    module = plugin.transcripts
    own = (each for each in vars(module).items() if inspect.getmodule(each[1]) is module)
    yield from _entries({name: value for name, value in own if _is_shown(name)})


def _entries(named: dict[str, Any]) -> Iterator[str]:
    classes = {name: each for name, each in named.items() if type(each).__name__ != "GenericAlias"}
    classes = {name: each for name, each in classes.items() if inspect.isclass(each)}
    for name, kind in classes.items():
        node = _node(kind)
        bases = [ast.unparse(each) for each in node.bases if ast.unparse(each) in classes]
        about = " ".join([*(f"A kind of `{each}`." for each in bases), *_words(node)])
        yield from filter(None, (f"### {name}", about, bullets(_members(kind, node))))
    yield "### Functions and constants"
    yield "\n".join(
        f"- {_function(_node(each)) if inspect.isfunction(each) else _constant(name)}"
        for name, each in named.items()
        if name not in classes
    )


def _members(kind: type, node: ast.ClassDef) -> Iterator[str]:
    promised = records().get(kind)
    has_methods = kind.__module__.removeprefix("fleet_memory.").startswith(_WITH_METHODS)
    for name, each, line in _definitions(node.body):
        is_wanted = has_methods or not isinstance(each, ast.FunctionDef)
        if _is_shown(name) and is_wanted and (has_methods or not promised or name in promised):
            yield line


def _definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """Yield the name, the node and the description of each function and variable."""
    for node, following in zip(body, [*body[1:], None], strict=False):
        if isinstance(node, ast.FunctionDef):
            yield node.name, node, _function(node)
        elif isinstance(node, ast.AnnAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            about = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            code = re.sub(r" = field\(default_factory=(\w+)\)", r" = \1()", ast.unparse(node))
            code = code if len(code) < 300 else ast.unparse(target)
            yield ast.unparse(target), node, " ".join([_code(code), *about.split()])


def _constant(name: str) -> str:
    """Describe it as the module does from which the API imports it."""
    imports = (each for each in _module(plugin).body if isinstance(each, ast.ImportFrom))
    source = next(each.module for each in imports if name in (one.name for one in each.names))
    definitions = _definitions(_module(sys.modules[str(source)]).body)
    return next(line for defined, _, line in definitions if defined == name)


def _function(node: ast.FunctionDef) -> str:
    given = ast.unparse(node.args).removeprefix("self").removeprefix("cls").lstrip(", ")
    returns = ast.unparse(node.returns) if node.returns else "None"
    is_a_property = any("property" in ast.unparse(each) for each in node.decorator_list)
    shape = f": {returns}" if is_a_property else f"({given}) -> {returns}"
    return " ".join([_code(node.name + shape), *_words(node)])


def _is_shown(name: str) -> bool:
    return name == "__init__" or not (name.startswith("_") or name in _FOR_THE_HOST)


def _code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _words(node: Any) -> list[str]:
    return (ast.get_docstring(node) or "").split()


def _module(module: Any) -> ast.Module:
    return ast.parse(inspect.getsource(module))


def _node(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
