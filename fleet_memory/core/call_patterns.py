"""Reading the patterns of triggers and guards as people type them."""

import re
from collections.abc import Iterable, Iterator

LONGEST_PATTERN, MOST_PATTERNS = 200, 1_000
"""The limits of a guard."""

_QUOTES = "`'\"“”‘’"
_QUOTED = r"""(`+|["'“‘])([^`"'“”‘’]+)[`"'”’]+"""
_BETWEEN = re.compile(
    r"\n|,\s+(?:or\s|and\s)?|[，、]|\s(?:or|and|/)\s|,(?![^{},]*(?:,[^{},]*){0,20}\})"
)
_VALUE_LIST = r"(?:^|\s)-[\w-]+=\S*$"
_PLACEHOLDER = re.compile(r"\s(?:<[\w -]{1,40}>|\[[\w -]{1,40}\]|\.\.\.|…)(?=\s|$)")
_PERMISSION_RULE = re.compile(r"[A-Z][A-Za-z]+\((.+?)(?::\*)?\)")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LONGEST = 2_000
_SHORT_FLAGS = {"--force": "-f", "--recursive": "-r", "--all": "-a", "--yes": "-y"}
_SHORT_FLAGS |= {"--delete": "-d", "--global": "-g"}


def read_patterns(typed: Iterable[str]) -> list[str]:
    """Return the single patterns in these texts, without the marks of prose around them.

    A text may list several, and each may stand in quotes or backticks, or after a prompt's `$`.
    """
    parts = (part for text in typed for part in _split_list(text[:_LONGEST].strip()))
    plain = (each for part in parts for each in _without_braces(_plain(part)))
    return list(dict.fromkeys(filter(None, plain)))


def other_spellings(patterns: list[str]) -> list[str]:
    """Return the patterns with a flag's usual other form, such as `-f` for `--force`."""
    twins = _SHORT_FLAGS | {short: long for long, short in _SHORT_FLAGS.items()}
    found = (
        " ".join(twins[each] if each == flag else each for each in pattern.split())
        for pattern in patterns
        for flag in pattern.split()[1:]
        if flag in twins
    )
    return [each for each in dict.fromkeys(found) if each not in patterns]


def _split_list(text: str) -> Iterator[str]:
    text = re.sub(r"\A```\w*\n|\n```\Z", "", text)
    if "`" in text or text[:1] in _QUOTES:  # what stands outside the marks is prose
        quoted = [found[2] for found in re.finditer(_QUOTED, text)]
        text = "\n".join(quoted) if quoted and len(re.findall("[`]", text)) % 2 == 0 else text
    start = 0
    for found in _BETWEEN.finditer(text):
        before = text[start : found.start()]
        is_inside = before.count('"') % 2 or before.count("'") % 2
        if not (is_inside or (found[0] == "," and re.search(_VALUE_LIST, before))):
            yield before
            start = found.end()
    yield text[start:]


def _plain(part: str) -> str:
    part = re.sub(r"\A(?:[-*$%>#❯]\s+)+", "", " ".join(part.split()))
    if rule := _PERMISSION_RULE.fullmatch(part):  # as in an agent's own permission rules
        part = rule[1]
    part = re.sub(r"(?<= )[—–](?=\w)", "--", part)  # which an editor made of two hyphens
    part = re.sub(r"(?<=\w)[.;]\Z", "", part)
    return _PLACEHOLDER.sub(
        "", " ".join(map(_with_slashes, part.split())) if "\\" in part else part
    )


def _with_slashes(word: str) -> str:
    """Respell a path of Windows. What may be a regex, such as `a\\.b` or `a\\s+b`, is left."""
    word = re.sub(r"(?i)\A(?:%USERPROFILE%|\$env:USERPROFILE|\$HOME)(?=\\)", "~", word)
    is_a_path = re.match(r"""["']?(?:[A-Za-z]:|\.\.?|~|\\)\\""", word) or not re.search(
        r"\\(?:[sbwd](?!\w)|[^\w*])|\A\\", word
    )
    return word.replace("\\", "/") if is_a_path else word


def _without_braces(pattern: str) -> list[str]:
    found = _BRACES.search(pattern)
    choices = found[1].split(",") if found else [""]
    start, end = found.span() if found else (0, 0)
    return [pattern[:start] + each + pattern[end:] for each in choices]
