"""What a page or an action comes to."""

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
    """For a preview: what its form does, which is then just what was shown."""


class Flash(NamedTuple):
    """Shown once, on the next page."""

    text: str
    undo: str = ""
    """The action that takes it back."""
    details: Sequence[str] = ()
    secret: str = ""


class Redirect(NamedTuple):
    url: str
    notice: Flash | str = ""


class Posted(NamedTuple):
    action: str
    form: QueryParams


class Refused(NamedTuple):
    """The form's page is shown again, with the cause and all that was typed."""

    error: Exception
    posted: Posted


Outcome = Render | Redirect | Refused


def url(path: str, given: Mapping[str, object] | None = None, **more: object) -> str:
    """Empty values are left out."""
    query = {str(key): value for key, value in {**(given or {}), **more}.items() if value}
    return f"{path}?{urlencode(query, errors='backslashreplace')}" if query else path
