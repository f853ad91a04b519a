"""Turning the limits that someone typed, such as `friday` or `./web`, into a memory's own."""

import os
import posixpath
import re
import time
from typing import NamedTuple

from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import Content, Scope
from fleet_memory.core.paths import is_absolute, slashed
from fleet_memory.core.text import shorten
from fleet_memory.core.validity import Validity, end_of, validity_of, with_validity
from fleet_memory.platform.checkout import Checkout, relative
from fleet_memory.store.principal import Principal

_NO_LIMIT = ("", "any", "none")
_NO_END = (*_NO_LIMIT, "never", "forever", "always")
_THIS_BRANCH = ("current", "this", "head", ".")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NOT_IN_A_BRANCH = r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|[/.]$"
_LONGEST = 255


class Limits(NamedTuple):
    """Limits as they were typed. None keeps a memory's own, and `any` takes it off."""

    until: str | None = None
    branch: str | None = None
    folder: str | None = None

    @property
    def are_given(self) -> bool:
        return any(each is not None for each in self)

    def applied_to(self, content: Content, scope: Scope, principal: Principal | None) -> Content:
        """Return the content with these limits. A server has no `principal` with a checkout."""
        if not self.are_given:
            return content
        before, checkout = (
            validity_of(content.properties),
            principal.checkout if principal else None,
        )
        cwd = principal.cwd if principal else ""
        after = Validity(
            before.until if self.until is None else _until(self.until),
            before.branch if self.branch is None else _branch(self.branch.strip(), checkout),
            before.folder if self.folder is None else _folder(self.folder.strip(), checkout, cwd),
        )
        for field in ("branch", "folder") if scope is Scope.USER else ():
            if getattr(self, field) and getattr(after, field):
                cause = f"A {field} belongs to one repository, and user scope is for all."
                raise InvalidInput(f"{cause} Use project scope.").at(field)
        return content._replace(properties=with_validity(content.properties, after))


def _until(typed: str) -> str:
    """Return the time with its offset, so that it is the same moment on every device."""
    words = " ".join(typed.lower().split())
    if words in _NO_END:
        return ""
    end, shown = _end(words), shorten(typed, 80)
    if end is None:
        remedy = "Write 12h, 7d, 4w, tomorrow, friday, 2031-01-31 or 2031-01-31T17:00."
        raise InvalidInput(f"{shown!r} is no time. {remedy}").at("until")
    if end <= clock.now():
        now = time.strftime("%A, %Y-%m-%d %H:%M", time.localtime(clock.now()))
        remedy = "Give a later time, or forget the memory if it no longer holds."
        raise InvalidInput(f"{shown!r} is past: it is {now}. {remedy}").at("until")
    written = time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(end))
    return f"{written[:-2]}:{written[-2:]}"


def _end(words: str) -> float | None:
    """Return when a typed length of time ends. A day counts to its end."""
    today = time.localtime(clock.now())
    days = {"today": 0, "tonight": 0, "tomorrow": 1, "yesterday": -1}
    for number, name in enumerate(_WEEKDAYS):
        ahead = (number - today.tm_wday) % 7
        days |= dict.fromkeys((name, name[:3], f"this {name}"), ahead)
        days[f"next {name}"] = ahead or 7
    day = re.fullmatch(r"(.*?) ?(?:(?:at )?\b([01]?\d|2[0-3]):([0-5]\d))?", words)
    if day and (day[1] or "today") in days:
        hour = (int(day[2]), int(day[3]), 0) if day[2] else (23, 59, 59)
        date = (today.tm_year, today.tm_mon, today.tm_mday + days[day[1] or "today"])
        return time.mktime((*date, *hour, 0, 0, -1))
    length = re.fullmatch(r"(?:in |for |\+)?(\d{1,5}) ?([a-z]+?)s?", words)
    if length and (unit := clock.seconds_in(length[2])):
        return end if (end := clock.now() + int(length[1]) * unit) < 2**37 else None
    return end_of(words.upper())


def _branch(typed: str, checkout: Checkout | None) -> str:
    if typed.lower() in _NO_LIMIT:
        return ""
    if checkout and not (checkout.git_dir or checkout.named_remote):
        raise InvalidInput("This folder is in no git repository, so it has no branch.").at("branch")
    if typed.lower() in _THIS_BRANCH:
        if not (checkout and checkout.branch):
            raise InvalidInput("No branch is checked out here. Give its name.").at("branch")
        return checkout.branch
    name = typed.removeprefix("refs/heads/").removeprefix("origin/")
    if not name or name[_LONGEST:] or re.search(_NOT_IN_A_BRANCH, name):
        cause = f"{shorten(typed, 80)!r} is no branch's name."
        raise InvalidInput(f"{cause} Give one branch, without wildcards.").at("branch")
    return name


def _folder(typed: str, checkout: Checkout | None, cwd: str) -> str:
    """Return the path from the repository's root. One from the current folder is tried first."""
    if typed.lower() in _NO_LIMIT:
        return ""
    shown = repr(shorten(typed, 80))
    path = re.sub(r"/\*+$", "", slashed(typed).replace("\\", "/"))  # as it is read back
    if not path.isprintable() or path[_LONGEST * 4 :] or re.search(r"[*?]", path):
        raise InvalidInput(f"{shown} is no folder. Give one, without wildcards.").at("folder")
    if checkout and not checkout.named_remote:
        root = str(checkout.worktree)
        near, far = (os.path.join(start, path) for start in (cwd or root, root))
        is_near = os.path.exists(near) or path.partition("/")[0] in (".", "..")
        full = os.path.realpath(near if is_near else far)
        if os.path.isfile(full):
            remedy = "Give its folder, or make the file a trigger."
            raise InvalidInput(f"{shown} is a file. {remedy}").at("folder")
        path = relative(full, root)
    path = posixpath.normpath(path)
    if is_absolute(path) or path.partition("/")[0] in ("", "..", "~"):
        remedy = "Give a path from its root, such as services/api."
        raise InvalidInput(f"{shown} is outside the repository. {remedy}").at("folder")
    return "" if path == "." else path
