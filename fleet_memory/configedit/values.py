"""Looking into parsed JSON and TOML, and telling our own entries from the user's."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from fleet_memory.platform import launcher

Steps = Sequence[str | int]
ABSENT: Any = object()


def lookup(value: Any, path: Steps) -> Any:
    for step in path:
        has_key = isinstance(value, dict) and step in value
        has_item = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if not (has_key or has_item):
            return ABSENT
        value = value[step]
    return value


def dotted(path: Steps) -> str:
    return ".".join(map(str, path))


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def same(one: Any, other: Any) -> bool:
    """Return whether two values are equal as JSON. Unlike `==`, 1 is not true and NaN is NaN."""
    if one is ABSENT or other is ABSENT:
        return one is other
    return _canonical(one) == _canonical(other)


def without(data: Any, paths: Iterable[Steps]) -> Any:
    """Return a copy of `data` without these paths, or the tables that held nothing else."""
    for path in paths:
        data = _without(data, path)
    return data


def _without(data: Any, path: Steps) -> Any:
    if not isinstance(data, dict) or path[0] not in data:
        return data
    inner = _without(data[path[0]], path[1:]) if path[1:] else {}
    rest = {key: value for key, value in data.items() if key != path[0]}
    return rest if inner == {} else rest | {path[0]: inner}


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def runs_us(value: Any) -> bool:
    """Return whether a config value holds one of our commands, from any machine or home."""
    return launcher.runs_us(json.dumps(value, default=str))
