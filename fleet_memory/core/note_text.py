"""Reading a Markdown note: its headings, and the content of the memory that it stands for."""

import re
from typing import NamedTuple

from fleet_memory.core import frontmatter, properties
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
_LOOKED_AT = 20_000
_COMMENT = re.compile(r"<!--.{0,2000}?-->|^%%.{0,2000}?%%", re.DOTALL | re.MULTILINE)
_DECORATION = re.compile(
    r"!\[[^\]]{0,400}\](?:\([^)]{0,400}\)|\])|\]\([^)]{0,400}\)|\[!\w+\]|</?\w[^>]{0,400}>"
    r"|#[^\W\d]\S*"
)
_NUMERIC_DATE = re.compile(
    r"\d{4}[-/.年]\d\d?[-/.月]\d\d?日?(?:T[\d:.+-]+Z?)?|\b\d\d?[-/.] ?\d\d?[-/.] ?\d{4}\b"
)
_LINE_MARKUP = re.compile(r"^\s*(?:#{1,6}|[-*+>]|\d+[.)])\s+")


def heading_of(line: str) -> str:
    found = _HEADING.match(line)
    return found[1].rstrip().rstrip("#").rstrip() if found else ""


def first_line(body: str) -> str:
    """Return the body's first meaningful line, shortened, as a default description.

    Prose is preferred to code, code to a heading, and a heading to a bare date.
    """
    text = _COMMENT.sub("", body[:_LOOKED_AT])
    ranked, is_code = [], False
    for line in text.split("\n"):
        if line.lstrip().startswith(("```", "~~~")) and line.count("```") < 2:
            is_code = not is_code
        elif any(map(str.isalnum, line)):
            rank = 1 if is_code else 2 if heading_of(line) else 3 if _is_a_label(line) else 0
            ranked.append((rank, line))
            if rank == 0:
                break
    line = min(ranked, key=lambda each: each[0], default=(0, body))[1]
    return shorten(" ".join(_LINE_MARKUP.sub("", line).split()), _DERIVED_DESCRIPTION)


def _is_a_label(line: str) -> bool:
    """Whether a line is only a date, pictures, tags or markup."""
    plain = _DECORATION.sub("", _LINE_MARKUP.sub("", line[:400]))
    if not any(map(str.isalnum, plain)):
        return True
    value = re.sub(r"^\W*[^\W\d]+(?: [^\W\d]+)?\W*[:：]", "", plain)
    words = re.findall(r"[\u2e80-\ud7ff]{1,3}|[^\W\d_]{3,}", _NUMERIC_DATE.sub("", value))
    if _NUMERIC_DATE.search(value):
        return len(words) <= 1
    has_day_and_year = re.search(r"\b\d\d?(?:st|nd|rd|th)?\b.{0,40}\b(?:19|20)\d\d\W*$", value)
    return bool(has_day_and_year) and len(words) <= 2


def summary(body: str) -> str:
    """Return a description of a list of facts, built from the first words of each."""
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
    """Return a fact's leading label, or as many of its first words as fit in `limit`."""
    text = re.sub(r"\*\*|`|\]\([^()]*\)|[\[\]]", "", _LINE_MARKUP.sub("", line[:400]))
    label = " ".join(_LABEL_END.split(text.strip("| "), 1)[0].split())
    if len(label) > limit:
        label = label[: limit + 1].rpartition(" ")[0] or shorten(label, limit)
    return label.rstrip(",.:;")


def usable_name(*candidates: str) -> str:
    fitting = (name for name in candidates if name_key(name) and len(name) <= NAME_CHARACTERS)
    return next(fitting, shorten(candidates[-1], NAME_CHARACTERS))


def content_of(front: FrontMatter, body: str, stem: str) -> Content:
    """Build a memory's content from a note's front matter and body.

    A missing name defaults to the title or opening heading, else to the file's `stem`. A missing
    description defaults to the first line.
    """
    title = "" if front else heading_of(body.lstrip("\n").partition("\n")[0])
    name = front.text("name")
    if not name_key(name):
        name = usable_name(front.text("title"), title, stem)
    kind = front.nested("metadata").text("type") or front.text("type")
    kind = kind if is_short_word(kind) else ""
    own = own_properties(front, kind)
    derived = first_line(body).strip() or shorten(properties.as_line(own), _DERIVED_DESCRIPTION)
    description = front.text("description") or derived
    return Content(name, description, body, kind or DEFAULT_TYPE, properties=own)


def own_properties(front: FrontMatter, kind: str) -> str:
    """Return the front matter as YAML lines, without the name, description and type."""
    rest = front.updated({"name": None, "description": None})
    if front.text("type") in (kind, ""):
        rest = rest.updated({"type": None})
    if kind and "type" in front.nested("metadata"):
        has_more = set(front.nested("metadata")) != {"type"}
        rest = rest.updated({"metadata": {"type": None} if has_more else None})
    return properties.join_entries(rest.entries().values())


def parse_note(text: str, stem: str) -> Content:
    front, body = frontmatter.split(text)
    return content_of(front, body.strip("\n").rstrip(), stem)


def as_description(text: str) -> str:
    return shorten(" ".join(text.split()), _DERIVED_DESCRIPTION)


def with_current_description(before: Content, after: Content) -> Content:
    """Return `after` with a new description, if it has a mere copy of a text that is gone."""
    is_a_copy = after.description == before.description == as_description(before.body)
    if is_a_copy and before.description.removesuffix("…") not in " ".join(after.body.split()):
        return after._replace(description=as_description(after.body) or after.description)
    return after


def is_derived(description: str, body: str) -> bool:
    """Whether the description was made from the body, and so adds nothing to it."""
    return description in (first_line(body), summary(body))


_FENCE = re.compile(r" {0,3}(```|~~~)")


class Part(NamedTuple):
    heading: str
    level: int
    """The heading's level, 1 to 6; 0 for the text before the first heading."""
    text: str


def parts_of(text: str, deepest: int) -> list[Part]:
    """Split Markdown at headings of levels 1 to `deepest`. The first part has no heading."""
    lines = text.split("\n")
    code = fenced_lines(lines)
    prose = ((at, line) for at, line in enumerate(lines) if at not in code)
    starts = [at for at, line in prose if heading_of(line) and level_of(line) <= deepest]
    parts = []
    for start, end in zip([-1, *starts], [*starts, len(lines)], strict=True):
        title = lines[start] if start >= 0 else ""
        below = "\n".join(lines[start + 1 : end]).strip("\n").rstrip()
        parts.append(Part(heading_of(title), level_of(title), below))
    return parts


def level_of(line: str) -> int:
    return len(line.lstrip()) - len(line.lstrip().lstrip("#"))


def fenced_lines(lines: list[str]) -> set[int]:
    """Return the indexes of the lines in fenced code blocks.

    An unclosed fence is ignored, since it would swallow all that follows.
    """
    inside: set[int] = set()
    opened, fence = 0, ""
    for at, line in enumerate(lines):
        if marker := _FENCE.match(line):
            if not fence:
                opened, fence = at, marker[1]
            elif marker[1] == fence:
                inside.update(range(opened, at + 1))
                fence = ""
    return inside
