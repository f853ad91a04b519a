"""The results that a page or an action can return, and showing a refusal beside its field."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.memory import StaleRevision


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
    undo_values: Mapping[str, str] = {}
    """The fields that the undoing action is sent."""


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


class Refusal:
    """The error of the form that was just sent, if any, which a page shows once.

    Each field asks for it as it is drawn, then each form, and last the page.
    """

    def __init__(self, refused: Refused | None) -> None:
        error = refused.error if refused else None
        self.posted: Posted | None = refused.posted if refused else None
        self._field = error.field if isinstance(error, FleetMemoryError) else ""
        self._message = _in_a_form(error) if error else ""
        self._is_in_its_form = False

    def typed(self, action: str, name: str, default: object = "") -> object:
        """Return what was typed into a field, if it is of the form that was refused."""
        if self.posted and self.posted.action == action:
            return self.posted.form.get(name, "" if isinstance(default, bool) else default)
        return default

    def for_field(self, action: str, name: str) -> str:
        if not (self.posted and self.posted.action == action):
            return ""
        self._is_in_its_form |= name in self.posted.form
        return self.for_page() if name == self._field else ""

    def for_form(self) -> str:
        is_its_own, self._is_in_its_form = self._is_in_its_form, False
        return self.for_page() if is_its_own else ""

    def for_page(self) -> str:
        message, self._message = self._message, ""
        return message


def _in_a_form(error: Exception) -> str:
    if isinstance(error, StaleRevision):
        cause = error.cause.removeprefix("Edit 1: ")
        return cause[:1].upper() + cause[1:]
    return (isinstance(error, FleetMemoryError) and error.form_message) or describe(error)
