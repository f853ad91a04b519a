"""Where and until when a memory holds.

The limits are three of its properties, so a device or an agent that knows nothing of them still
keeps and shows them. Their keys are ones that an imported note would not use for something else.
"""

import contextlib
import re
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.frontmatter import FrontMatter
from fleet_memory.core.text import shorten

KEYS = {"until": "valid_until", "branch": "only_on_branch", "folder": "only_in_folder"}
"""The property that holds each limit."""
_SHOWN_CHARACTERS = 200


class Validity(NamedTuple):
    """A memory's limits. An empty one does not limit it."""

    until: str = ""
    """An ISO time, or a date, which lasts to its end in local time."""
    branch: str = ""
    folder: str = ""
    """A path from the repository's root."""

    @property
    def end(self) -> float | None:
        """When it expires. None if never, or if what someone wrote in its file is no time."""
        return end_of(self.until) if self.until else None

    @property
    def has_expired(self) -> bool:
        return (end := self.end) is not None and end < clock.now()

    def holds_on(self, branch: str) -> bool:
        """Return whether it holds now on this branch, in some folder at least."""
        return self.branch in ("", branch) and not self.has_expired

    def covers(self, paths: Iterable[str]) -> bool:
        """Return whether any of these paths, from the repository's root, is in its folder."""
        return not self.folder or any(f"{each}/".startswith(f"{self.folder}/") for each in paths)

    def spans(self, other: "Validity") -> bool:
        """Return whether it holds wherever the other does, and ends only if that one does."""
        is_as_wide = self.branch in ("", other.branch) and self.covers([other.folder])
        return is_as_wide and not (self.until and not other.until)

    @property
    def local_until(self) -> str:
        """The end in local time: a date alone if it is that day's end."""
        if (end := self.end) is None:
            return self.until
        written = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(end))
        return written[:10] if written.endswith("23:59:59") else written[:16]

    @property
    def statement(self) -> str:
        """The limits as a sentence for a model or a person; empty if there are none."""
        if self.has_expired:
            return f"Expired: it held only {self._terms}."
        return f"Holds only {self._terms}." if any(self) else ""

    def before(self, text: str) -> str:
        """Return a text after the limits, in words that stay true in a file as time passes."""
        return f"(Holds only {self._terms}.) {text}" if any(self) else text

    @property
    def _terms(self) -> str:
        until, branch, folder = (
            shorten(x, _SHOWN_CHARACTERS) for x in (self.local_until, *self[1:])
        )
        where = [f"on branch {branch}"] * bool(branch) + [f"in {folder}/"] * bool(folder)
        return ", ".join(where + [f"until {until}"] * bool(until))


UNLIMITED = Validity()


def without_statement(text: str) -> str:
    """Undo `Validity.before`."""
    return re.sub(r"^\(Holds only (?:on branch|in|until) .*?\.\) ", "", text)


def end_of(written: str) -> float | None:
    """Return the last moment of an ISO date or time, which is local unless it gives an offset."""
    import datetime

    with contextlib.suppress(ValueError):
        written = f"{datetime.date.fromisoformat(written)}T23:59:59"
    with contextlib.suppress(ValueError, OverflowError, OSError):
        moment = datetime.datetime.fromisoformat(written)
        return moment.timestamp() if 1970 < moment.year < 9999 else None
    return None


def validity_of(properties: str) -> Validity:
    return _read(properties) if "valid_until" in properties or "only_" in properties else UNLIMITED


@lru_cache(maxsize=256)
def _read(properties: str) -> Validity:
    until, branch, folder = map(FrontMatter(properties).text, KEYS.values())
    folder = folder.replace("\\", "/").removeprefix("./").strip("/")
    return Validity(until, branch, "" if folder == "." else folder)


def with_validity(properties: str, validity: Validity) -> str:
    """Return the properties with these limits in place of their own."""
    pairs = zip(KEYS.values(), validity_of(properties), validity, strict=True)
    changed = {key: new or None for key, old, new in pairs if new != old}
    return FrontMatter(properties).updated(changed).block() if changed else properties
