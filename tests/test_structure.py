"""What import-linter cannot see."""

import ast
import functools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOORS = ("cli", "hooks", "library", "mcp", "web")


@functools.cache
def parsed(path):
    return ast.parse(path.read_text())


def sources(but=(), only=()):
    for path in [*ROOT.glob("fleet_memory/**/*.py"), *ROOT.glob("plugins/**/*.py")]:
        folder = path.relative_to(ROOT).parts[1]
        if folder not in but and (folder in only or not only):
            yield path.relative_to(ROOT).as_posix(), parsed(path)


def holds_sql(node):
    statement = r"\s*(SELECT .* FROM|INSERT (OR \w+ )?INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA) "
    return isinstance(node, ast.Constant) and re.match(statement, str(node.value), re.S)


def uses_the_store(node):
    return isinstance(node, ast.Attribute) and node.attr in ("store", "db")


def uses_a_database(node):
    return isinstance(node, ast.Attribute) and node.attr in ("db", "_db")


def depends_on_the_system(node):
    names = r"fcntl|pwd|resource|select|termios|ctypes|sys\.platform|socket\.AF_UNIX"
    names += r"|os\.(fork|kill|killpg|setsid|nice|execv\w*|gete?uid|uname|O_NO\w+)"
    is_a_name = isinstance(node, ast.alias) or (
        isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    )
    is_a_flag = isinstance(node, ast.keyword) and node.arg == "start_new_session"
    return is_a_flag or (is_a_name and re.fullmatch(names, ast.unparse(node)))


@pytest.mark.parametrize(
    ("rule", "home", "checked"),
    [
        (holds_sql, "store", ()),
        (uses_a_database, "store", ()),
        (uses_the_store, "app", DOORS),
        (depends_on_the_system, "platform", ()),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
@pytest.mark.quick_first(1)
def test_each_concern_stays_in_its_folder(rule, home, checked):
    def found(**where):
        return [path for path, code in sources(**where) if any(map(rule, ast.walk(code)))]

    assert found(only=[home])
    # A plugin may query the database of the tool that it imports from, and the server has its own.
    allowed = ("plugins/", "fleet_memory/server/") if home == "store" else ()
    assert [path for path in found(but=[home], only=checked) if not path.startswith(allowed)] == []


def test_the_architecture_page_has_a_row_for_every_folder():
    rows = re.findall(r"(?m)^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text())
    assert {path.parent.name for path in ROOT.glob("fleet_memory/*/__init__.py")} <= set(rows)
