"""A note's own properties: the entries of its front matter that no field of a memory holds.

They are kept as the YAML lines that were written, so a number or a date goes out as it came in.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from fleet_memory.core.frontmatter import FrontMatter

_FENCE = re.compile(r"^(?:---|\.\.\.)[ \t]*$\n?", re.MULTILINE)
_LIST_ITEM = r"(?m)^[ \t]*- +(.+)"
_ESCAPE = "note_"
_LONGEST_TAG = 100


def join_entries(entries: Iterable[str]) -> str:
    return "".join(f"{entry}\n" for entry in entries)


def normalise(properties: str) -> str:
    """Return the properties without `---` or `...` lines, which would end the front matter."""
    return join_entries(FrontMatter(_FENCE.sub("", properties)).entries().values())


def without(properties: str, keys: Collection[str]) -> str:
    entries = FrontMatter(properties).entries()
    return join_entries(entry for key, entry in entries.items() if key not in keys)


def as_mapping(properties: str) -> dict[str, Any]:
    front = FrontMatter(properties)
    return {key: front.value(key) for key in front}


def as_line(properties: str) -> str:
    """Return `key: value; key: value`, for people and models to read."""
    pairs = ((key, ", ".join(_texts(value))) for key, value in as_mapping(properties).items())
    return " ".join("; ".join(f"{key}: {text}" for key, text in pairs if text).split())


def tag_key(tag: str) -> str:
    return tag.strip().lstrip("#").casefold()[:_LONGEST_TAG]


def tags_in(properties: str) -> tuple[str, ...]:
    """Return the tags, whether they are a list or one line with commas or spaces between them."""
    found: list[str] = []
    top = FrontMatter(properties)
    for front, key in ((top, "tags"), (top, "tag"), (top.nested("metadata"), "tags")):
        if isinstance(value := front.value(key), str):
            value = value.strip("[]")  # `[#a, #b]` is no valid YAML
            found += re.split("[,，、]" if re.search("[,，、]", value) else r"\s", value)
        else:
            # YAML takes `- #infra` for a comment, though its writer did not mean one.
            found += [*_texts(value), *re.findall(r"(?m)^[ \t]*- +#(\S+)", front.written(key))]
    return tuple(dict.fromkeys(filter(None, map(tag_key, found))))


def without_tag(properties: str, tag: str) -> str:
    """Return the properties without a tag, from wherever `tags_in` reads it."""
    key = tag_key(tag)

    def left(front: FrontMatter, name: str) -> dict[str, Any]:
        tags = tags_in(f"{front.entries().get(name, '')}\n")
        spelt = {tag_key(each): each for each in _texts(front.value(name))}
        kept = [spelt.get(each, each) for each in tags if each != key]
        return {name: kept or None} if key in tags else {}

    top = FrontMatter(properties)
    nested = left(top.nested("metadata"), "tags")
    changes = left(top, "tags") | left(top, "tag") | ({"metadata": nested} if nested else {})
    return top.updated(changes).block() if changes else properties


def with_parents(tags: Iterable[str]) -> set[str]:
    """Return the tags and their parents, so that a filter on `infra` finds `infra/queues`."""
    paths = (tag.split("/") for tag in tags)
    return {"/".join(path[:end]) for path in paths for end in range(1, len(path) + 1)}


def rewrite(front: FrontMatter, before: str, after: str) -> FrontMatter:
    """Return the front matter with the properties `after` in place of those `before`."""
    gone = dict.fromkeys(FrontMatter(before))
    return front.with_entries({**gone, **FrontMatter(after).entries()})


def escape(properties: str, reserved: Collection[str]) -> str:
    """Return the properties with `note_` before each `reserved` key, to avoid a clash."""
    return _rekey(properties, reserved, "", _ESCAPE)


def unescape(properties: str, reserved: Collection[str]) -> str:
    return _rekey(properties, reserved, _ESCAPE, "")


def _rekey(properties: str, reserved: Collection[str], old: str, new: str) -> str:
    pattern = rf"""(?i)^(["']?){old}(?=(?:{_ESCAPE})*(?:{"|".join(reserved)})["']?[ \t]*:(?!\S))"""
    entries = FrontMatter(properties).entries().values()
    return join_entries(re.sub(pattern, rf"\g<1>{new}", entry) for entry in entries)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key} {' '.join(_texts(inner))}" for key, inner in value.items())
    elif isinstance(value, list):
        yield from (text for inner in value for text in _texts(inner))
    elif value:
        yield str(value)


def values_of(properties: str, key: str) -> list[str]:
    """Return the texts of one property, whether it has one or a list."""
    if key not in properties:
        return []
    front = FrontMatter(properties)
    if isinstance(value := front.value(key), str):  # as with `[*.lock]`, which is no valid YAML
        written = front.written(key).strip()
        is_bracketed = written[:1] + written[-1:] == "[]"
        items = written[1:-1].split(",") if is_bracketed else re.findall(_LIST_ITEM, written)
        value = [each.strip().strip("\"'") for each in items] or value
    return list(_texts(value))


def with_lists(properties: str, lists: Mapping[str, Sequence[str] | None]) -> str:
    """Return the properties with these lists set. An empty one is removed, and None is kept."""
    entries = {
        key: f"{key}: {json.dumps(list(items), ensure_ascii=False)}" if items else None
        for key, items in lists.items()
        if items is not None and list(items) != values_of(properties, key)
    }
    return FrontMatter(properties).with_entries(entries).block() if entries else properties
