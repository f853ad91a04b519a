"""When two names are one, and what a name looks like as a file name."""

from __future__ import annotations

import re
import unicodedata

_SLUG_BYTES = 96
_WIKI_LINK = r"\[\[([^\[\]|#\n]{1,128})(?:[|#][^\[\]\n]{0,200})?\]\]"
_CODE = r"(?s)```.*?```|`[^`\n]*`"


def name_key(name: str) -> str:
    """Case, spaces, `-` and `_` do not make two names, except that they keep numbers apart."""
    key = ""
    for word in _words(name):
        key += f"-{word}" if key[-1:].isdigit() and word[0].isdigit() else word
    return key


def shared_key(name: str) -> str:
    """Return the form of a team's or a shared project's name by which remotes know it."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return folded.replace("-", " ").replace("_", " ").split()


def mentioned_names(body: str) -> list[str]:
    """Return the names in its `[[name]]` mentions."""
    found = re.findall(_WIKI_LINK, re.sub(_CODE, "", body)) if "[[" in body else []
    return list(dict.fromkeys(found))


def slug(name: str) -> str:
    """A safe file stem that keeps the name's own script."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in folded)
    joined = "-".join(kept.split())
    return joined.encode()[:_SLUG_BYTES].decode(errors="ignore").strip("-") or "note"
