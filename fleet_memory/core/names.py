"""Comparing memory names, finding them in text, and turning them into file names."""

import re
import unicodedata
from collections.abc import Callable

_SLUG_BYTES = 96
_WIKI_LINK = r"\[\[([^\[\]|#\n]{1,128})(?:[|#][^\[\]\n]{0,200})?\]\]"
_CODE = r"(?s)```.*?```|`[^`\n]*`"


def name_key(name: str) -> str:
    """Return the key by which names are compared.

    Case, spaces, `-` and `_` are ignored, except that a separator between two digits counts.
    """
    key = ""
    for word in _words(name):
        key += f"-{word}" if key[-1:].isdigit() and word[0].isdigit() else word
    return key


def shared_key(name: str) -> str:
    """Return the normalised name by which remotes identify a team or a shared project."""
    return "".join(_words(name))


def _words(name: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return folded.replace("-", " ").replace("_", " ").split()


def mentioned_names(body: str) -> list[str]:
    """Return the distinct names in the body's `[[name]]` mentions, outside code."""
    found = re.findall(_WIKI_LINK, re.sub(_CODE, "", body)) if "[[" in body else []
    return list(dict.fromkeys(found))


def slug(name: str, most_bytes: int = _SLUG_BYTES) -> str:
    """Return a file stem for a name that is safe on every system, keeping non-Latin letters."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in folded)
    joined = "-".join(kept.split()).encode()[: min(most_bytes, _SLUG_BYTES)]
    return no_device(joined.decode(errors="ignore").strip("-") or "note")


def no_device(stem: str) -> str:
    """Return a file's stem, changed if Windows would take it for a device, as it does `nul.md`."""
    return re.sub(r"(?i)\A(?:con|prn|aux|nul|(?:com|lpt)[\d¹²³])(?= *(?:\.|\Z))", r"\g<0>_", stem)


def without_mentions(body: str, is_meant: Callable[[str], bool]) -> str:
    """Return the body with the chosen `[[name]]` mentions as plain words. Code stays as it is."""

    def plain(found: re.Match[str]) -> str:
        if found[1] is None or not is_meant(found[1]):
            return found[0]
        return found[0][2:-2].partition("|")[2] or found[1]

    return re.sub(f"{_CODE}|{_WIKI_LINK}", plain, body)
