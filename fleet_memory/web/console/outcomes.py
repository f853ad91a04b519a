"""What a page or an action comes to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

if TYPE_CHECKING:
    from fleet_memory.web.console.visit import Visit


class Show(NamedTuple):
    template: str
    values: Mapping[str, Any]
    status: int = 200
    proceed: Callable[[Visit], Outcome] | None = None
    """For a preview: what its form does, which is then just what was shown."""


class Notice(NamedTuple):
    """Shown once, on the next page."""

    text: str
    undo: str = ""
    """The action that takes it back."""
    details: Sequence[str] = ()
    secret: str = ""


class Go(NamedTuple):
    url: str
    notice: Notice | str = ""


class Posted(NamedTuple):
    action: str
    form: QueryParams


class Refused(NamedTuple):
    """The form's page is shown again, with the cause and all that was typed."""

    error: Exception
    posted: Posted


Outcome = Show | Go | Refused


def url(path: str, given: Mapping[str, object] | None = None, **more: object) -> str:
    """Empty values are left out."""
    query = {str(key): value for key, value in {**(given or {}), **more}.items() if value}
    return f"{path}?{urlencode(query, errors='backslashreplace')}" if query else path
