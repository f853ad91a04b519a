"""The results that a page or action handler can return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams


class Render(NamedTuple):
    template: str
    values: Mapping[str, Any]
    status: int = 200
    proceed: Callable[[Any], Outcome] | None = None
    """For a preview, the handler of its confirmation form, which applies just what was shown."""


class Flash(NamedTuple):
    """A notice that is shown once, on the next page."""

    text: str
    undo: str = ""
    """The path of the action that undoes the change, if there is one."""
    details: Sequence[str] = ()
    secret: str = ""
    has_failed: bool = False
    """Whether some of the work failed. Such a notice stays on the page."""


class Redirect(NamedTuple):
    url: str
    notice: Flash | str = ""


class Posted(NamedTuple):
    action: str
    form: QueryParams


class Refused(NamedTuple):
    """A failed action: its form's page is shown again, with the error and all that was typed."""

    error: Exception
    posted: Posted


Outcome = Render | Redirect | Refused


def url(path: str, given: Mapping[str, object] | None = None, **more: object) -> str:
    """Return `path` with a query string of the given values, leaving out empty ones."""
    query = {str(key): value for key, value in {**(given or {}), **more}.items() if value}
    return f"{path}?{urlencode(query, errors='backslashreplace')}" if query else path
