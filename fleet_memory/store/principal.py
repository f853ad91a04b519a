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
    """None is the owner, who sees every memory."""
    session: str = ""
    thread: str = ""
    limit: Permissions = Permissions()
    hold: str = ""
    """Why its changes must wait for the user's yes, if they must."""
    check: str = ""
    """For `Author.check`."""
    place: ScopeRef | None = None
    """Where the owner works who has no checkout, and has picked a place instead."""
    sources: tuple[tuple[str, str], ...] = ()
    """The setting and the entry that would trust each source for which its changes are held."""
    is_attended: bool = False
    """Whether a person is known to be in its conversation."""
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
