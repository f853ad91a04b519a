"""When two names are one, and what a name looks like as a file name."""

from __future__ import annotations

import unicodedata

_SLUG_BYTES = 96


def name_key(name: str) -> str:
    """Case, spaces, `-` and `_` do not make two names."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    return "".join(char for char in folded if char not in "-_" and not char.isspace())


def slug(name: str) -> str:
    """A safe file stem that keeps the name's own script."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    kept = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in folded)
    joined = "-".join(kept.split())
    return joined.encode()[:_SLUG_BYTES].decode(errors="ignore").strip("-") or "note"
