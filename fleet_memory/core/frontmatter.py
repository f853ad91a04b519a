"""Front matter, read leniently and written as valid YAML.

Notes are written by models and people, not by YAML libraries: `name: Deploy: staging first` and
`description: Fixed in PR #12` mean the whole line. So a plain value is taken as written, and YAML
only sees the values that use its syntax, one at a time.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fleet_memory.core.errors import InvalidInput

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""(["']?)([^\s#"'\[\]{}|>*`:-](?:[^:\n]|:(?!\s)){0,63}?)\1[ \t]*:(?=\s|$)""")
_PLAIN = r"[^\W\d][\w ./()+,;!?'-]*[\w.)/!?]"
_LONGEST_VALUE = 128_000
_MOST_ALIASES = 5
_DEEPEST = 30
_YAML_WORDS = {"true", "false", "yes", "no", "on", "off", "null"}
_YAML_MUST_ESCAPE = "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]"


class FrontMatter:
    """A front matter mapping that keeps each entry's original text until that key is set."""

    def __init__(self, block: str = "") -> None:
        groups: list[tuple[str, list[str]]] = []
        for line in block.removesuffix("\n").split("\n") if block else ():
            key = _KEY.match(line)
            while groups[1:] and not groups[-1][0] and re.match(r"\s*-|\s+[^\s#]", line):
                comment = groups.pop()[1]  # it stands inside the entry above
                groups[-1][1].extend(comment)
            if key or not groups or line.startswith("#"):
                groups.append((key[2].lower() if key else "", []))
            groups[-1][1].append(line)
        self._entries = [(name, "\n".join(lines)) for name, lines in groups]

    def __bool__(self) -> bool:
        return any(key for key, _ in self._entries)

    def __contains__(self, key: str) -> bool:
        return any(name == key for name, _ in self._entries)

    def __iter__(self) -> Iterator[str]:
        """Iterate over the keys, in lower case."""
        return iter(dict.fromkeys(name for name, _ in self._entries if name))

    def written(self, key: str) -> str:
        """Return a key's raw value as written, including any quotes."""
        return self._value(key).strip()

    def text(self, key: str) -> str:
        written = self.written(key)
        if written[:1] in ('"', "'", "|", ">") and isinstance(parsed := _parse(written), str):
            return parsed.strip()
        folded = " ".join(line.strip() for line in written.split("\n")).strip()
        if len(folded) > 1 and folded[0] == folded[-1] == '"':
            return folded[1:-1]  # quoted without escaping the quotes inside
        return "" if folded in ("null", "~") else folded

    def items(self, key: str) -> list[Any]:
        """Return a key's value as a list. A single value becomes a list of one."""
        if not self.text(key):
            return []
        parsed = _parse(self._value(key))
        return parsed if isinstance(parsed, list) else [self.text(key)]

    def nested(self, key: str) -> FrontMatter:
        written = self._value(key)
        if written.lstrip().startswith("{") and isinstance(flow := _parse(written), dict):
            return FrontMatter().updated(flow)
        return FrontMatter(textwrap.dedent(written.partition("\n")[2].expandtabs(2)))

    def updated(self, values: Mapping[str, Any]) -> FrontMatter:
        """Return a copy with these keys set, in order. None removes a key; mappings merge."""
        entries = list(self._entries)
        for key, value in values.items():
            name = key.lower()
            at = next((i for i, entry in enumerate(entries) if entry[0] == name), len(entries))
            if self._has_value(name, value):
                continue
            entries = [entry for entry in entries if entry[0] != name]
            if isinstance(value, Mapping):
                inner = textwrap.indent(self.nested(name).updated(value).block(), "  ")
                entries.insert(at, (name, f"{key}:\n{inner}".rstrip("\n")))
            elif value is not None:
                entries.insert(at, (name, f"{key}: {_render(value)}"))
        copy = FrontMatter()
        copy._entries = entries
        return copy

    def entries(self) -> dict[str, str]:
        """Return each key's whole entry as it is written, without comments between them."""
        return {name: written.rstrip() for name, written in self._entries if name}

    def with_entries(self, entries: Mapping[str, str | None]) -> FrontMatter:
        """Return a copy with these raw entries replaced or added. None removes an entry."""
        kept = [(name, entries.get(name, written)) for name, written in self._entries]
        kept += [(name, written) for name, written in entries.items() if name not in self]
        copy = FrontMatter()
        copy._entries = [(name, written) for name, written in kept if written is not None]
        return copy

    def value(self, key: str) -> Any:
        """Return a value as text, a list or a mapping."""
        first, _, below = self._value(key).partition("\n")
        is_nested = first.strip()[:1] in ("[", "{") or (below and not first.strip())
        parsed = _parse(self._value(key)) if is_nested else None
        return parsed if isinstance(parsed, list | dict) else self.text(key)

    def block(self) -> str:
        return "".join(f"{written}\n" for _, written in self._entries)

    def document(self, body: str) -> str:
        return f"---\n{self.block()}---\n{body}\n"

    def _has_value(self, key: str, value: Any) -> bool:
        if isinstance(value, Mapping):
            return all(self.nested(key)._has_value(name.lower(), value[name]) for name in value)
        return key in self and self.text(key) == value

    def _value(self, key: str) -> str:
        written = next((text for name, text in reversed(self._entries) if name == key), "")
        return _KEY.sub("", written, count=1) if written else ""


def split(text: str) -> tuple[FrontMatter, str]:
    """Split a text into front matter and body. Prose between two `---` rules stays body."""
    if fenced := _FENCED.match(text):
        front = FrontMatter(fenced[1])
        lines = [line for line in fenced[1].split("\n") if line.strip() and line[0] != "#"]
        is_mapping = all(_KEY.match(line) or line[0] in " \t-]}" for line in lines)
        starts_with_key = bool(lines and _KEY.match(lines[0]))
        is_a_notes = "name" in front or "description" in front
        if not fenced[1].strip() or (starts_with_key and (is_mapping or is_a_notes)):
            return front, text[fenced.end() :]
    return FrontMatter(), text


def within_limits(text: str) -> str:
    """Return `text`, or raise InvalidInput if a front matter value exceeds a parser limit."""
    if len(text) > _LONGEST_VALUE or ("&" in text and "*" in text) or _is_too_deep(text):
        front = split(text)[0]
        for key in front:
            if len(value := front.written(key)) > _LONGEST_VALUE or re.search(r"[&\[{]", value):
                front.items(key)
    return text


def is_unclosed(text: str) -> bool:
    """Whether a text opens front matter and never closes it."""
    opening = re.match(r"\s*---[ \t]*\n", text)
    return bool(opening and _KEY.match(text, opening.end()) and not _FENCED.match(text))


def _parse(written: str) -> Any:
    if written.startswith('"'):
        with contextlib.suppress(ValueError):
            return json.loads(written)
    import yaml  # slow to import, and our own files rarely need it

    if len(written) > _LONGEST_VALUE:
        limit = f"{_LONGEST_VALUE:,} characters"
        raise InvalidInput(f"A value in its front matter is over the limit of {limit}.")
    if _is_too_deep(written):
        raise InvalidInput(f"Its front matter is over the limit of {_DEEPEST} nested brackets.")
    try:
        if "&" in written and "*" in written:
            _refuse_aliases(yaml.parse(f"value: {written}", yaml.BaseLoader))
        # BaseLoader builds only text, lists and mappings: no tags run, no dates are converted.
        return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return None


def _is_too_deep(text: str) -> bool:
    steps = (1 if each in "[{" else -1 for each in re.findall(r"[\[\]{}]", text))
    depths = itertools.accumulate(steps, lambda at, step: max(at + step, 0))
    return max(depths, default=0) > _DEEPEST


def _refuse_aliases(events: Iterable[Any]) -> None:
    """Raise InvalidInput on too many YAML aliases: a few, nested, can expand to gigabytes."""
    anchors = Counter(filter(None, (getattr(event, "anchor", None) for event in events)))
    if anchors.total() - len(anchors) > _MOST_ALIASES:
        raise InvalidInput(f"Its front matter is over the limit of {_MOST_ALIASES} YAML aliases.")


def _render(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch(_PLAIN, value) and value.lower() not in _YAML_WORDS:
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return re.sub(_YAML_MUST_ESCAPE, lambda found: f"\\u{ord(found[0]):04x}", quoted)
