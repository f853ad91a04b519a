"""Finds the product's regular expressions, and makes the texts that would be slowest for each."""

import ast
import contextlib
import importlib
import random
import re
import signal
import sys
import time
from collections import deque
from pathlib import Path
from re import _parser as parser
from typing import NamedTuple
from unittest import mock

ROOT = Path(__file__).parents[2]
_METHODS = {"match", "fullmatch", "search", "findall", "finditer", "sub", "subn", "split"}
_ALPHABET = "a A0_-./\n\t:'\"<>=é語!\0"
_TOO_SHORT_TO_TELL, _FAR_TOO_SLOW = 0.0002, 0.25
"""Seconds for 1,500 characters."""
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


class Use(NamedTuple):
    pattern: re.Pattern
    method: str
    """`match`, `fullmatch`, or `finditer` for all that try every position."""


def _use(pattern, method):
    return Use(pattern, method if method in ("match", "fullmatch") else "finditer")


class _Names(dict):
    """A module's names. A local that goes into a pattern stands for a plain word."""

    def __missing__(self, name):
        return __builtins__.get(name, "word")


def in_source():
    """Each pattern that is written out, or kept in a module's table, with where it is."""
    found = {}
    for path in sorted([*ROOT.glob("fleet_memory/**/*.py"), *ROOT.glob("plugins/**/*.py")]):
        if path.parent.name == "windows":  # these cannot be imported here
            continue
        source, parts = path.read_text(), path.relative_to(ROOT).with_suffix("").parts
        if not re.search(r"(?m)^import re$", source):
            continue
        name = ".".join(parts[parts[0] == "plugins" :]).removesuffix(".__init__")
        names, methods = _Names(vars(importlib.import_module(name))), {}
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Attribute) and node.attr in _METHODS:
                either = isinstance(node.value, ast.IfExp)
                for owner in (node.value.body, node.value.orelse) if either else [node.value]:
                    if isinstance(pattern := names.get(getattr(owner, "id", "")), re.Pattern):
                        methods.setdefault(pattern, []).append(node.attr)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re."):
                for use in _of_call(node, names):
                    found[use] = f"{'/'.join(parts)}.py:{node.lineno}"
        for key, value in names.items():
            if isinstance(value, re.Pattern) and not re.search(rf"(?m)^{key} = ", source):
                continue
            for pattern in _compiled_in(value):
                for method in methods.get(pattern, ["search"]):
                    found.setdefault(_use(pattern, method), f"{'/'.join(parts)}.py:{key}")
    return found


def _of_call(call, names):
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    if method not in _METHODS or ast.unparse(call.func.value) != "re":
        return
    with contextlib.suppress(AttributeError, TypeError, LookupError, ValueError):  # from locals
        flags = [ast.unparse(each) for each in (*call.args[2:], *(k.value for k in call.keywords))]
        flags = sum(eval(each) for each in flags if re.fullmatch(r"(?:re\.[A-Z]+[ |]*)+", each))
        yield _use(re.compile(eval(ast.unparse(call.args[0]), {}, names), flags), method)


def _compiled_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _compiled_in(each)


def used_by(work):
    """Each pattern that `work` puts together as it runs."""
    found = {}

    def spy(method):
        real = getattr(re, method)

        def call(pattern, *args, **how):
            if "fleet_memory" in (caller := sys._getframe(1).f_globals["__name__"]):
                found[_use(compile_(pattern), method)] = caller.replace(".", "/")
            return real(pattern, *args, **how)

        return call

    compile_ = re.compile
    with mock.patch.multiple(re, **{each: spy(each) for each in (*_METHODS, "compile")}):
        work()
    return found


def hostile_texts(pattern, seed):
    """Yield a start, a part to repeat and an end, for each repeat in a pattern."""
    chance, repeats = random.Random(seed), []
    flags = pattern.flags & re.IGNORECASE

    def sample(nodes, before):
        text = ""
        for kind, value in nodes:
            text += piece(str(kind), value, before + text)
        return text

    def piece(kind, value, before):
        if kind.endswith("_REPEAT"):
            least, most, body = value
            once = sample(body, before)
            if most > 2:
                repeats.append((before, once))
            return once * min(least or chance.randrange(2), 50)
        if kind == "BRANCH":
            return chance.choice([sample(each, before) for each in value[1]])
        if kind in ("SUBPATTERN", "ATOMIC_GROUP"):
            return sample(value[-1] if kind == "SUBPATTERN" else value, before)
        if kind in ("ASSERT", "ASSERT_NOT"):
            sample(value[1], before)
        elif kind == "LITERAL":
            return chr(value)
        elif kind in ("IN", "ANY", "NOT_LITERAL"):
            return _member(kind, value, before + _ALPHABET, chance, flags)
        return ""

    source = pattern.pattern
    sample(
        parser.parse(
            source.decode() if isinstance(source, bytes) else source,
            flags | pattern.flags & re.VERBOSE,
        ),
        "",
    )
    for before, once in dict.fromkeys(repeats):
        for start, part in dict.fromkeys([(before, once), ("", before + once), ("", before)]):
            if part:
                yield start, part, chance.choice(["\1", "\1\n\1", "x\1"])


def _member(kind, value, others, chance, flags):
    """Return a character of a class, often one that the pattern also has elsewhere."""
    if kind != "IN":
        return chance.choice([each for each in others if ord(each) not in (value, 10)])
    members = "".join(
        "^" if str(op) == "NEGATE"
        else re.escape(chr(item)) if str(op) == "LITERAL"
        else "-".join(re.escape(chr(each)) for each in item) if str(op) == "RANGE"
        else _category(str(item))
        for op, item in value
    )  # fmt: skip
    own = [
        chr(item if str(op) == "LITERAL" else item[0])
        for op, item in value
        if str(op) in ("LITERAL", "RANGE")
    ]
    return chance.choice(re.findall(f"[{members}]", others + "".join(own), flags) or "\2")


def _category(name):
    escape = _CATEGORIES[name.rpartition("_")[2]]
    return escape.upper() if "_NOT_" in name else escape


def cpu_seconds(work, limit):
    """The processor time that `work` takes, which other processes do not change, up to a limit."""

    def stop(*_):
        raise TimeoutError

    usual, start = signal.signal(signal.SIGVTALRM, stop), time.thread_time()
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, limit)
        work()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except TimeoutError:
        return limit
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
    return time.thread_time() - start


def is_superlinear(use, start, part, end):
    """Whether 16 times the text takes over 64 times as long. A square would take 256 times."""

    def seconds(size, limit):
        text = start + part * (size // len(part)) + end
        text = text.encode() if isinstance(use.pattern.pattern, bytes) else text
        if use.method == "finditer":
            return cpu_seconds(lambda: deque(use.pattern.finditer(text), 0), limit)
        return cpu_seconds(lambda: getattr(use.pattern, use.method)(text), limit)

    def grows():
        small = seconds(1_500, _FAR_TOO_SLOW)
        if small < _TOO_SHORT_TO_TELL or small == _FAR_TOO_SLOW:
            return small == _FAR_TOO_SLOW
        return small > 6 * seconds(375, small) and seconds(24_000, 64 * small) >= 64 * small

    return all(grows() for _ in range(2))  # a collection of garbage may fall into one
