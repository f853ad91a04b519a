"""What import-linter cannot see."""

import ast
import dataclasses
import enum
import functools
import pkgutil
import re
import typing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DOORS = ("cli", "hooks", "library", "mcp", "web")
ENGINES = (
    "worker",
    "switch",
    "transfer",
    "sync",
    "capture",
    "documents",
    "upkeep",
    "llm",
    "recall",
    "policy",
)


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
    names = r"fcntl|posix|pwd|resource|select|termios|ctypes|sys\.platform|socket\.AF_UNIX"
    names += r"|_winapi|msvcrt|winreg|win32\w+|psutil|shutil\.(which|rmtree)|signal\.SIG(?!INT)\w+"
    names += r"|os\.(fork|kill|killpg|setsid|nice|execv\w*|gete?uid|getppid|uname|O_NO\w+|name"
    names += r"|pread|statvfs|symlink|replace|isatty)"
    is_a_name = isinstance(node, ast.alias) or (
        isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    )
    flags = ("start_new_session", "process_group", "creationflags")
    is_a_flag = isinstance(node, ast.keyword) and node.arg in flags
    is_a_method = isinstance(node, ast.Attribute) and node.attr in ("symlink_to", "st_ctime")
    is_a_variable = isinstance(node, ast.Call) and re.search(
        r"env\.get\('(HOME|USERPROFILE|TMPDIR)'",
        ast.unparse(node.func) + "(" + first_argument(node),
    )
    found = is_a_name and re.fullmatch(names, ast.unparse(node))
    return is_a_flag or is_a_method or is_a_variable or found


def first_argument(call):
    return repr(call.args[0].value) if call.args and isinstance(call.args[0], ast.Constant) else ""


def takes_the_code_page(node):
    """Whether it reads or writes text without naming UTF-8."""
    if not isinstance(node, ast.Call):
        return False
    name = getattr(node.func, "attr", getattr(node.func, "id", ""))
    words = [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
    is_text = (name == "write_text" and "formatter" not in ast.unparse(node.func)) or (
        name == "read_text" and not node.args
    )
    is_text |= (
        name == "open" and isinstance(node.func, ast.Name) and not {"rb", "wb", "xb"} & {*words}
    )
    is_text |= any(
        each.arg == "text" and ast.unparse(each.value) == "True" for each in node.keywords
    )
    return is_text and "utf-8" not in words


def test_no_text_depends_on_the_code_page():
    assert takes_the_code_page(ast.parse("path.read_text()").body[0].value)
    assert [path for path, code in sources() if any(map(takes_the_code_page, ast.walk(code)))] == []


def test_a_command_for_the_user_is_quoted_for_their_shell():
    users = [path for path, code in sources(but=["platform"]) if "shlex." in ast.unparse(code)]
    # These write or read a line that no person pastes.
    assert sorted(users) == [
        "fleet_memory/app/hooks/own_agents.py",
        "fleet_memory/core/shell_text.py",
        "plugins/fleet_memory_codex/commands.py",
    ]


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
def test_each_concern_stays_in_its_folder(rule, home, checked):
    def found(**where):
        return [path for path, code in sources(**where) if any(map(rule, ast.walk(code)))]

    assert found(only=[home])
    # A plugin may query the database of the tool that it imports from, and the server has its own.
    allowed = ("plugins/", "fleet_memory/server/") if home == "store" else ()
    assert [path for path in found(but=[home], only=checked) if not path.startswith(allowed)] == []


def engine_work_in(code):
    """Yield what a module takes from an engine, other than types and the records that it makes."""
    called = {ast.unparse(node.func) for node in ast.walk(code) if isinstance(node, ast.Call)}
    for node in (each for each in ast.walk(code) if isinstance(each, ast.Import | ast.ImportFrom)):
        for alias in node.names:
            path = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            if re.match(rf"fleet_memory\.({'|'.join(ENGINES)})\b", path):
                value = pkgutil.resolve_name(path)
                is_a_type = isinstance(value, type) or typing.get_origin(value)
                is_a_record = dataclasses.is_dataclass(value) or (
                    isinstance(value, type) and issubclass(value, tuple | enum.Enum | Exception)
                )
                if not is_a_type or ((alias.asname or alias.name) in called and not is_a_record):
                    yield alias.name


def test_doors_take_only_types_from_the_engines():
    doors = ("fleet_memory/cli/", "fleet_memory/library/", "fleet_memory/web/console/")
    modules = [(path, code) for path, code in sources(only=DOORS) if path.startswith(doors)]
    assert [(path, name) for path, code in modules for name in engine_work_in(code)] == []
    offending = """
from fleet_memory.recall import history
from fleet_memory.recall.history import History
from fleet_memory.recall.search import Query, search
History(Query())
"""
    assert list(engine_work_in(ast.parse(offending))) == ["history", "History", "search"]


def test_the_architecture_page_has_a_row_for_every_folder():
    rows = re.findall(r"(?m)^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text())
    assert {path.parent.name for path in ROOT.glob("fleet_memory/*/__init__.py")} <= set(rows)
