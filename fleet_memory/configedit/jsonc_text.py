"""Changing one value in JSON that may have comments and trailing commas, and keeping those."""

import re
from typing import Any

from fleet_memory.configedit import json_text
from fleet_memory.configedit.values import Steps
from fleet_memory.core.text import newline_of

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_LINE_COMMENT = re.compile(r"(,?)([ \t]*//[^\r\n]*)")


def parse(text: str) -> Any:
    return json_text.parse(_blank_comments(text))


def set_value(text: str, path: Steps, value: Any) -> str:
    if not _blank_comments(text).strip():
        text += newline_of(text) * (text[-1:] not in "\n") + "{}" + newline_of(text)
    start, end, written = json_text.splice_to_set(_blank_comments(text), path, value)
    # A comment at the end of the last member's line stays with that member.
    if start == end and written.startswith(",") and (remark := _LINE_COMMENT.match(text, end)):
        line = written[1:] if "\n" in written[:3] else newline_of(text) + written[1:]
        return f"{text[:start]},{remark[2]}{line}{remark[1]}{text[remark.end() :]}"
    return text[:start] + written + _comments_inside(text, start, end) + text[end:]


def delete(text: str, path: Steps) -> str:
    start, member_start, member_end, end = json_text.span_to_delete(_blank_comments(text), path)
    before, after = text[start:member_start], text[member_end:end]
    kept = "".join(_without_comma(each) for each in (before, after) if re.search(_COMMENT, each))
    kept += _comments_inside(text, member_start, member_end)
    if kept.strip() and text[end:].lstrip(" \t")[:1] in "\r\n" and text[end:].strip():
        kept = kept.rstrip()
    return text[:start] + kept + text[end:]


def _comments_inside(text: str, start: int, end: int) -> str:
    """Return the comments in a value that is to go, each on a line of its own."""
    line = newline_of(text) + json_text.margin_at(text, start)
    found = re.findall(f"{_STRING}|({_COMMENT})", text[start:end])
    return "".join(line + each for each in found if each) + line * any(found)


def _without_comma(gap: str) -> str:
    return re.sub(f"({_COMMENT})|,", lambda found: found[1] or "", gap)


def _blank_comments(text: str) -> str:
    """Return plain JSON of the same length, with spaces for comments and trailing commas."""

    def blank(found: re.Match[str]) -> str:
        is_open = found[0].startswith("/*") and not found[0].endswith("*/")
        return found[0] if found[1] or is_open else re.sub(r"[^\r\n]", " ", found[0])

    plain = re.sub(f"({_STRING})|{_COMMENT}", blank, text)
    return re.sub(rf"({_STRING})|,(?=\s*+[}}\]])", blank, plain)
