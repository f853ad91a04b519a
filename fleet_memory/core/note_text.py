"""What a Markdown note says, however much or little front matter it has."""

from __future__ import annotations

import re

from fleet_memory.core import frontmatter
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.limits import NAME_CHARACTERS, is_short_word
from fleet_memory.core.memory import DEFAULT_TYPE, Content
from fleet_memory.core.names import name_key
from fleet_memory.core.text import shorten

SUMMARY_START = "Covers: "
_DERIVED_DESCRIPTION = 200
_LEAST_TOPIC = 19
_LABEL_END = re.compile(r": | [—–|→-] |[：，。]|[.;] | \(")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(\S.*)")
_LINE_MARKUP = re.compile(r"^\s*(?:#{1,6}|[-*+>]|\d+[.)])\s+")


def heading_of(line: str) -> str:
    found = _HEADING.match(line)
    return found[1].rstrip().rstrip("#").rstrip() if found else ""


def first_line(body: str) -> str:
    """The first line that says something, as a stand-in for a description."""
    lines = [line for line in body.split("\n") if any(char.isalnum() for char in line)]
    prose = next((line for line in lines if not heading_of(line)), lines[0] if lines else body)
    return shorten(" ".join(_LINE_MARKUP.sub("", prose).split()), _DERIVED_DESCRIPTION)


def summary(body: str) -> str:
    """A description of all that a list of facts covers, from the first words of each."""
    lines = [line for line in body.split("\n") if any(map(str.isalnum, line))]
    lines = [line for line in lines if not line.lstrip().startswith(("```", "~~~", "<!--"))]
    if len(lines) < 2:
        return first_line("\n".join(lines) or body)
    outermost = [line for line in lines if not line[0].isspace()]
    facts = outermost if len(outermost) > 1 else lines
    room = _DERIVED_DESCRIPTION - len(SUMMARY_START)
    count = min(len(facts), room // _LEAST_TOPIC)
    sample = (facts[at * len(facts) // count] for at in range(count))
    topics = dict.fromkeys(_topic(line, room // count - 2) for line in sample)
    return SUMMARY_START + "; ".join(filter(None, topics))


def _topic(line: str, limit: int) -> str:
    """A fact's label, or as many of its first words as fit."""
    text = re.sub(r"\*\*|`|\]\([^()]*\)|[\[\]]", "", _LINE_MARKUP.sub("", line[:400]))
    label = " ".join(_LABEL_END.split(text.strip("| "), 1)[0].split())
    if len(label) > limit:
        label = label[: limit + 1].rpartition(" ")[0] or shorten(label, limit)
    return label.rstrip(",.:;")


def usable_name(*candidates: str) -> str:
    fitting = (name for name in candidates if name_key(name) and len(name) <= NAME_CHARACTERS)
    return next(fitting, shorten(candidates[-1], NAME_CHARACTERS))


def content_of(front: FrontMatter, body: str, stem: str) -> Content:
    """A missing name is the opening heading, else the file's; a missing description, line one."""
    title = "" if front else heading_of(body.lstrip("\n").partition("\n")[0])
    name = front.text("name")
    if not name_key(name):
        name = usable_name(front.text("title"), title, stem)
    kind = front.nested("metadata").text("type") or front.text("type")
    return Content(
        name=name,
        description=front.text("description") or first_line(body),
        body=body,
        type=kind if is_short_word(kind) else DEFAULT_TYPE,
    )


def parse_note(text: str, stem: str) -> Content:
    front, body = frontmatter.split(text)
    return content_of(front, body.strip("\n").rstrip(), stem)


def is_derived(description: str, body: str) -> bool:
    """Whether the description was made from the body, and so adds nothing to it."""
    return description in (first_line(body), summary(body))
