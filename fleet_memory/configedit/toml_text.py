"""Changing one value in TOML text and no other byte.

tomlkit gets one statement at a time. Given a whole file, it regroups interleaved arrays of tables
and writes LF into CRLF files.
"""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomlkit

from fleet_memory.configedit.values import ABSENT, Steps, lookup, same
from fleet_memory.core.errors import ConfigUnusable
from fleet_memory.core.text import lines_of, newline_of

_PART = r"""(?:[A-Za-z0-9_-]+|"(?:\\.|[^"\\])*"|'[^']*')"""
_KEY = re.compile(rf"[ \t\[]*({_PART}(?:[ \t]*\.[ \t]*{_PART})*)")
_QUOTED = r'"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\])*"|' r"'''.*?'''|'[^']*'"
_COMMENT = re.compile(rf"{_QUOTED}|(#[^\r\n]*)", re.S)


class _Statement(NamedTuple):
    """A table header, or a key with its value, as whole lines."""

    table: tuple[str, ...]
    key: tuple[str, ...]
    start: int
    end: int

    @property
    def path(self) -> tuple[str, ...]:
        return self.table + self.key


def parse(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = f"at line {text.rstrip().count(chr(10)) + 1}"
        cause = str(error).replace("at end of document", last_line)
        raise ConfigUnusable(f"it is not valid TOML: {cause}") from None
    except (RecursionError, ValueError):
        raise ConfigUnusable("it is nested too deeply, or holds too long a number") from None


def set_value(text: str, path: Steps, value: Any) -> str:
    """Return the TOML text with `value` set at `path`. A list index one past the end appends."""
    statements = _statements(text)
    if holder := _holder(statements, path):
        return _rewrite(text, holder, path, value)
    if isinstance(path[-1], int):
        path, value = path[:-1], [value]
    # Which spelling is valid depends on how the file defined the tables above the key.
    for candidate in _insertions(text, statements, tuple(map(str, path)), value):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if same(lookup(tomllib.loads(candidate), path), value):
                return candidate
    raise ConfigUnusable(f"there is no valid place for `{_key_text(path)}`")


def delete(text: str, path: Steps) -> str:
    statements = _statements(text)
    holder = _holder(statements, path)
    if holder and len(holder.path) < len(path):
        return _rewrite(text, holder, path, ABSENT)
    blank_line = newline_of(text) * 2
    for statement in reversed(statements):
        if statement.path[: len(path)] == tuple(path):
            before = text[: statement.start]
            if not statement.key and before.endswith(blank_line):
                before = before.removesuffix(newline_of(text))
            comments = filter(None, _COMMENT.findall(text, statement.start, statement.end))
            kept = "".join(each + newline_of(text) for each in comments)
            text = before + kept + text[statement.end :]
    return text


def _statements(text: str) -> list[_Statement]:
    found = []
    table: tuple[str, ...] = ()
    start = end = 0
    for line in lines_of(text):
        end += len(line)
        chunk = text[start:end]
        key = _KEY.match(chunk)
        if key and chunk.lstrip().startswith("["):
            table = _key_parts(key[1])
            found.append(_Statement(table, (), start, end))
        elif key:
            if not _is_complete(chunk, line):
                continue
            found.append(_Statement(table, _key_parts(key[1]), start, end))
        start = end
    return found


def _is_complete(chunk: str, last_line: str) -> bool:
    if last_line.rstrip().endswith(",") and "#" not in last_line:
        return False  # without this, a long array would be parsed once for each of its lines
    if chunk != last_line and not any(closer in last_line for closer in ("]", "}", '"""', "'''")):
        return False
    try:
        tomllib.loads(chunk)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _key_parts(written: str) -> tuple[str, ...]:
    parts, nested = [], tomllib.loads(f"{written} = 0")
    while nested:
        part, nested = nested.popitem()
        parts.append(part)
    return tuple(parts)


def _key_text(path: Steps) -> str:
    return ".".join(tomlkit.key(str(part)).as_string() for part in path)


def _holder(statements: list[_Statement], path: Steps) -> _Statement | None:
    """The statement whose value is, or contains, the one at `path`."""
    return next((s for s in statements if s.key and s.path == tuple(path[: len(s.path)])), None)


def _rewrite(text: str, statement: _Statement, path: Steps, value: Any) -> str:
    written = text[statement.start : statement.end]
    key = _KEY.match(written)
    key_end = key.end() if key else 0
    document = tomlkit.parse(f"value{written[key_end:]}")
    parent: Any = document
    *above, last = ("value", *path[len(statement.path) :])
    for step in above:
        if isinstance(step, str) and step not in parent:
            parent[step] = tomlkit.inline_table()
        parent = parent[step]
    if value is ABSENT:
        del parent[last]
    elif isinstance(parent, list) and last == len(parent):
        parent.append(_inline(value))
    else:
        parent[last] = _inline(value)
    rewritten = written[:key_end] + tomlkit.dumps(document).removeprefix("value")
    return text[: statement.start] + rewritten + text[statement.end :]


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    if isinstance(value, str) and '"' in value and "'" not in value and value.isprintable():
        return tomlkit.string(value, literal=True)
    return tomlkit.item(value)


def render(value: Any) -> str:
    """A value as TOML, on one line."""
    return str(_inline(value).as_string())


def _insertions(text: str, statements: list[_Statement], path: Steps, value: Any) -> Iterator[str]:
    newline = newline_of(text)

    def insert(at: int, lines: str) -> str:
        opening = newline if at and text[at - 1] != "\n" else ""
        return f"{text[:at]}{opening}{lines} = {render(value)}{newline}{text[at:]}"

    for statement in reversed(statements):
        if statement.table == path[:-1]:
            yield insert(statement.end, _key_text(path[-1:]))
            break
    for statement in reversed(statements):
        depth = len(statement.table)
        if statement.key[1:] and statement.path[: depth + 1] == path[: depth + 1]:
            yield insert(statement.end, _key_text(path[depth:]))
    if path[1:]:
        gap = newline if text.strip() else ""
        yield insert(len(text), f"{gap}[{_key_text(path[:-1])}]{newline}{_key_text(path[-1:])}")
    yield insert(0, _key_text(path))
