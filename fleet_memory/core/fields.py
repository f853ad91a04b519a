"""How each field of a memory is stored, shown and checked, which follows from its type.

A new field is declared in `Content` and `Memory`, with a default, and is a column of `revisions`.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.ids import is_id
from fleet_memory.core.memory import DEFAULT_RELATION, NOTE_FIELDS, Content, Link


class Kind(NamedTuple):
    """What all fields of one type have in common."""

    from_json: Callable[[Any], Any]
    from_front_matter: Callable[[FrontMatter, str], Any]
    texts: Callable[[Any], Iterable[str]]
    """The value as it is shown, an item at a time."""
    is_list: bool = False


def _link(entry: object) -> Link:
    if isinstance(entry, dict) and is_id(target := str(entry.get("target"))):
        return Link(str(entry.get("relation", DEFAULT_RELATION)), target)
    raise InvalidInput("Each entry of `links` needs a `target`, the id of a memory.")


_KINDS: dict[object, Kind] = {
    str: Kind(str, FrontMatter.text, lambda text: [text] if text else []),
    bool: Kind(
        bool,
        lambda front, key: front.text(key).lower() in ("true", "yes"),
        lambda is_set: [""] if is_set else [],
    ),
    tuple[str, ...]: Kind(
        tuple, lambda front, key: tuple(map(str, front.items(key))), list, is_list=True
    ),
    tuple[Link, ...]: Kind(
        lambda saved: tuple(map(Link._make, saved)),
        lambda front, key: tuple(map(_link, front.items(key))),
        lambda links: map(" ".join, links),
        is_list=True,
    ),
}
FIELDS = {name: _KINDS[kind] for name, kind in Content.__annotations__.items()}
OWN_FIELDS = tuple(name for name in FIELDS if name not in NOTE_FIELDS)
"""The fields that an agent's note does not have, such as the pin."""
FIRST_FIELDS, LATER_FIELDS = Content._fields[:7], Content._fields[7:]
"""The fields that every release knows, and those that another device may not."""


def from_json(values: Iterable[Any]) -> Content:
    """Return the content that a JSON list holds. One from an earlier release may be shorter."""
    return Content(*(k.from_json(v) for k, v in zip(FIELDS.values(), values, strict=False)))


def to_row(content: Content) -> list[Any]:
    """Return the values of the columns of `revisions`, in the order of `FIELDS`."""
    return [json.dumps(value) if isinstance(value, tuple) else value for value in content]


def from_row(row: Iterable[Any]) -> Content:
    return Content._make(
        kind.from_json((() if value == "[]" else json.loads(value)) if kind.is_list else value)
        for kind, value in zip(FIELDS.values(), row, strict=True)
    )


def texts_of(content: Content) -> dict[str, str]:
    """Return all the text that each field holds."""
    return {name: " ".join(kind.texts(getattr(content, name))) for name, kind in FIELDS.items()}
