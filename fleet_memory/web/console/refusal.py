"""Showing a refused form's error beside the field that caused it."""

from __future__ import annotations

from fleet_memory.core.errors import FleetMemoryError, describe
from fleet_memory.core.memory import StaleRevision
from fleet_memory.web.console.outcomes import Posted, Refused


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
