"""Small edits to a memory's text and links, applied all or nothing."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import (
    MENTIONS,
    Content,
    Link,
    Memory,
    StaleRevision,
)
from fleet_memory.core.names import without_mentions

_BULLET = re.compile(r"\s*[-*+]\s+")
_FENCE = re.compile(r"\s*(?:```+[^`]*|~~~.*)$")


class Edit(NamedTuple):
    """One of: replace the one occurrence of `old`, append `new`, add or drop a fact or link."""

    old: str = ""
    new: str = ""
    add_fact: str = ""
    remove_fact: str = ""
    link: str = ""
    unlink: str = ""
    relation: str = ""


class _EditMismatch(Exception):
    """The edit does not apply to the memory's current content."""


def apply_edits(memory: Memory, edits: Sequence[Edit], id_of: Callable[[str], str]) -> Content:
    """Return the memory's content with all edits applied. `id_of` maps a link name to an id.

    Raise StaleRevision if an edit does not apply to the current content.
    """
    if not edits:
        raise InvalidInput("There is nothing to change: `edits` is empty.")
    content = memory.content
    for number, edit in enumerate(edits, 1):
        if sum(map(bool, (edit.old or edit.new, *edit[2:6]))) != 1:
            raise InvalidInput(f"Edit {number} must do exactly one thing.")
        try:
            if edit.link and id_of(edit.link) == memory.id:
                raise InvalidInput("A memory cannot link to itself. Name another.").at("link")
            content = _apply(content, edit, id_of)
        except _EditMismatch as miss:
            raise StaleRevision(f"Edit {number}: {miss} Nothing was changed.", memory) from None
    return content


class _Fact(NamedTuple):
    start: int
    lines: list[str]
    """A bullet line and its indented continuation lines."""

    @property
    def text(self) -> str:
        return _plain(" ".join(self.lines))

    @property
    def end(self) -> int:
        return self.start + len(self.lines)

    @property
    def indent(self) -> int:
        line = self.lines[0].expandtabs(4)
        return len(line) - len(line.lstrip())


def facts_of(body: str) -> list[str]:
    """Return the body's distinct bullet points, in the form that `Edit.remove_fact` takes."""
    return list(dict.fromkeys(filter(None, (fact.text for fact in _facts(body)))))


def _facts(body: str) -> list[_Fact]:
    """Return the body's bullet points, skipping code blocks."""
    found, is_code = list[_Fact](), False
    for at, line in enumerate(body.split("\n")):
        follows = found and found[-1].end == at
        if _FENCE.match(line):
            is_code = not is_code
        elif _BULLET.match(line) and not is_code:
            found.append(_Fact(at, [line]))
        elif follows and line[:1].isspace() and line.strip():
            found[-1].lines.append(line)
    return found


def _without_fact(body: str, given: str) -> str:
    """Return the body without the one bullet whose whole text, or else first line, is `given`."""
    facts, wanted, lines = _facts(body), _plain(given), body.split("\n")
    meant = [fact for fact in facts if fact.text == wanted]
    meant = meant or [fact for fact in facts if _plain(fact.lines[0]) == wanted]
    if not meant:
        raise _EditMismatch("no bullet line says exactly that.")
    if meant[1:]:
        raise _EditMismatch(f"{len(meant)} bullet lines say that, so edit the text instead.")
    fact, later = meant[0], facts[facts.index(meant[0]) + 1 :]
    if later and later[0].indent > fact.indent and not any(lines[fact.end : later[0].start]):
        raise _EditMismatch("other bullets stand under it, so remove those first or edit the text.")
    del lines[fact.start : fact.end]
    return "\n".join(lines)


def _apply(content: Content, edit: Edit, id_of: Callable[[str], str]) -> Content:
    if edit.link:
        link = Link.typed(edit.relation, id_of(edit.link))
        return content._replace(links=tuple(dict.fromkeys([*content.links, link])))
    if edit.unlink:
        target = id_of(edit.unlink)
        links = content.links
        kept = [k for k in links if k.target != target or edit.relation not in ("", k.relation)]
        if len(kept) < len(links):
            return content._replace(links=tuple(kept))
        body = without_mentions(content.body, lambda name: _means(name, target, id_of))
        if body == content.body or edit.relation not in ("", MENTIONS):
            raise _EditMismatch("it has no such link.")
        return content._replace(body=body)
    if edit.remove_fact:
        return content._replace(body=_without_fact(content.body, edit.remove_fact))
    if edit.add_fact:
        if not _plain(edit.add_fact):
            raise InvalidInput("The fact is empty.")
        known = _plain(edit.add_fact) in facts_of(content.body)
        return content if known else _append(content, f"- {_plain(edit.add_fact)}")
    return _replace_once(content, edit) if edit.old else _append(content, edit.new)


def _means(name: str, memory_id: str, id_of: Callable[[str], str]) -> bool:
    try:
        return id_of(name) == memory_id
    except NotFound:
        return False


def _replace_once(content: Content, edit: Edit) -> Content:
    found = content.body.count(edit.old) or content.description.count(edit.old)
    if found != 1:
        raise _EditMismatch(f"`old` must occur once, and occurs {found} times.")
    if edit.old in content.body:
        return content._replace(body=content.body.replace(edit.old, edit.new))
    return content._replace(description=content.description.replace(edit.old, edit.new))


def _append(content: Content, line: str) -> Content:
    body = content.body.rstrip()
    return content._replace(body=f"{body}\n{line}" if body else line)


def _plain(fact: str) -> str:
    bullet = _BULLET.match(fact)
    return " ".join(fact[bullet.end() if bullet else 0 :].split())
