import re
from typing import NamedTuple

from fleet_memory.core.ids import digest
from fleet_memory.core.memory import Author, Scope, ScopeRef, Subagent
from fleet_memory.core.permissions import Permissions
from fleet_memory.platform.checkout import Checkout


class Principal(NamedTuple):
    """Who is reading or changing memories, and from where."""

    checkout: Checkout | None = None
    agent: str | None = None
    """The calling agent's name, or None for the owner, who sees every memory."""
    session: str = ""
    thread: str = ""
    limit: Permissions = Permissions()
    hold: str = ""
    """Why this caller's changes must wait for the user's approval; empty if they need not."""
    check: str = ""
    """The value to record as `Author.check` on this caller's changes."""
    place: ScopeRef | None = None
    """The scope that the owner has picked to work in, when there is no checkout."""
    sources: tuple[tuple[str, str], ...] = ()
    """For each untrusted source behind `hold`, the `(setting, entry)` that would trust it."""
    is_attended: bool = False
    """Whether a person is known to take part in the caller's conversation."""
    subagent: Subagent | None = None

    @property
    def author(self) -> Author:
        branch = self.checkout.branch if self.checkout else ""
        return Author(self.agent or "user", self.session, branch, self.check)

    @property
    def thread_place(self) -> ScopeRef | None:
        if not self.thread:
            return None
        fits_a_folder = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", self.thread)
        return ScopeRef(Scope.THREAD, self.thread if fits_a_folder else digest(self.thread)[:32])
