"""Parsing the links in Markdown notes, and resolving them to the notes that they point to."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from fleet_memory.adapters.helpers import is_short_word, name_key
from fleet_memory.plugin import FrontMatter, Link

MENTIONS = "mentions"
_NO_RELATION = ("name", "description", "title")
_WIKI = r"\[\[([^\[\]|#^\n]{1,300}?)\\?(?:[|#^][^\[\]\n]{0,300})?\]\]"
_WIKI_LINK = re.compile(_WIKI)
# basic-memory's `- depends_on [[Target]] (context)`, and Dataview's `depends_on:: [[Target]]`.
_RELATION = re.compile(
    rf"^[ \t]*+(?:[-*+] ++(\"?[\w -]{{1,32}}?\"?) ++|(?:[-*+] ++)?([\w -]{{1,32}}):: *)"
    rf"{_WIKI} *+(?:\(.*\))? *$",
    re.MULTILINE,
)
# Anything else before a link is a sentence, unless it stands under that heading.
_RELATION_NAME = re.compile(r'[a-z][a-z0-9-]*|(?=\w+_\w)\w+|".+"')
_UNDER_RELATIONS = re.compile(r"(?im)^#+ +relations?(?:hips)? *\n((?:(?!#).*\n?)*)")
_FILE_LINK = re.compile(
    r"\]\(<?([^()<>#:\n]{1,500}\.(?:md|markdown))(?:#[^()\n]{0,300})?>?\)", re.I
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_SUFFIX = re.compile(r"\.(md|markdown)$", re.IGNORECASE)


class Written(NamedTuple):
    relation: str
    target: str
    is_wiki_text: bool = False
    """Whether it is `[[target]]` in the body, which works as it is if that is a memory's name."""


def written_links(front: FrontMatter, body: str) -> Iterator[Written]:
    for key in front:
        if key not in _NO_RELATION and is_short_word(key):
            yield from (Written(key, target) for target in _WIKI_LINK.findall(front.written(key)))
    if "[[" in body or "](" in body:
        prose = _CODE.sub("", body)
        listed = "".join(_UNDER_RELATIONS.findall(prose))
        for found in _RELATION.finditer(prose):
            bullet, field, target = found.groups("")
            is_meant = field or _RELATION_NAME.fullmatch(bullet) or found[0] in listed
            if is_meant and is_short_word(relation := (bullet or field).strip('" ')):
                yield Written(relation, target)
        yield from (Written(MENTIONS, target, True) for target in _WIKI_LINK.findall(prose))
        yield from (Written(MENTIONS, unquote(target)) for target in _FILE_LINK.findall(prose))


def is_links(values: list[object]) -> bool:
    return bool(values) and all(re.fullmatch(r"\[\[.*\]\]", str(value)) for value in values)


class Targets:
    def __init__(self, root: Path, notes: Sequence[tuple[Path, FrontMatter]]) -> None:
        self._root = root
        self._by_path = {_plain(path): path for path, _ in notes}
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_alias: dict[str, Path] = {}
        self._by_ending: dict[str, Path] = {}
        for path, front in sorted(notes, key=lambda note: len(note[0].parts)):
            self._by_stem[name_key(path.stem)].append(path)
            parts = _plain(path.relative_to(root)).split("/")
            for start in range(len(parts)):
                self._by_ending.setdefault("/".join(parts[start:]), path)
            aliases = [*map(front.text, ("title", "permalink", "name")), *front.items("aliases")]
            for alias in filter(None, aliases):
                self._by_alias.setdefault(name_key(str(alias)), path)

    def resolve(self, note: Path, links: Iterable[Written]) -> tuple[Link, ...]:
        found: dict[Link, None] = {}
        typed = set()
        for relation, written, is_wiki_text in links:
            target = self._find(note, written.strip().removeprefix("memory://"))
            if target is None or target == note or (relation == MENTIONS and target in typed):
                continue
            typed.add(target)
            if not (is_wiki_text and self._by_stem.get(name_key(written)) == [target]):
                found[Link(relation, str(target))] = None
        return tuple(found)

    def finds_all(self, note: Path, front: FrontMatter, key: str) -> bool:
        """Return whether a property holds only links to other notes, which then replace it."""
        written = front.written(key)
        names = _WIKI_LINK.findall(written)
        has_more = any(map(str.isalnum, _WIKI_LINK.sub("", written))) or re.search("[|#^]", written)
        if not names or has_more or key in _NO_RELATION or not is_short_word(key):
            return False
        return all(self._find(note, name.strip()) not in (None, note) for name in names)

    def _find(self, note: Path, written: str) -> Path | None:
        """Resolve a link: beside the note, from the vault's root, by a path's end, or by alias."""
        for base in (note.parent, self._root):
            if found := self._by_path.get(_plain(base / written.lstrip("/"))):
                return found
        return self._by_ending.get(_plain(Path(written))) or self._by_alias.get(name_key(written))


def _plain(path: Path) -> str:
    return name_key(_SUFFIX.sub("", Path(os.path.normpath(path)).as_posix()))
