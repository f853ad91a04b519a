"""Reads the keys that docs/json.md names for each command."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/json.md"


def named_keys():
    """Each command's keys as paths, two levels deep. `[]` stands for the items of a list."""
    _, commands, objects = map(_rows, PAGE.read_text().split("\n## "))
    return {
        label.strip("`"): {path for path in _paths(keys, objects) if _depth(path) <= 2}
        for label, keys in commands.items()
    }


def _rows(section):
    """A row without a label goes on from the one above."""
    table = section.partition("|---|---|")[2].replace(" |\n| | ", ", ")
    return dict(re.findall(r"(?m)^\| (.+?) \| (.+) \|$", table))


def _paths(keys, objects):
    parents, last = [""], ""
    for word in re.findall(r"`.+?`|\w+|[()]", keys):
        if word == "(":
            parents.append(f"{last}.")
        elif word == ")":
            parents.pop()
        elif not word.startswith("`"):
            yield from (parents[-1] + path for path in _paths(objects[word], objects))
        elif (last := parents[-1] + word.strip("`")) != "[]":
            yield last.removesuffix("[]")


def _depth(path):
    return len(path.removeprefix("[].").split("."))
