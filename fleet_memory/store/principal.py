"""Who is asking."""

import os
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest
from fleet_memory.core.memory import SUBAGENT_MARK, Author, Memory, Scope, ScopeRef, Subagent
from fleet_memory.core.permissions import Permissions
from fleet_memory.core.settings import Settings
from fleet_memory.platform.checkout import Checkout, relative

_WORDS_SHOWN = 20


class Principal(NamedTuple):
    """Who is reading or changing memories, and from where. There is no default one."""

    agent: str
    checkout: Checkout | None = None
    session: str = ""
    thread: str = ""
    permissions: Permissions = Permissions()
    identity: str = ""
    """The name that a launch gave the agent. The agent's own restrictions still apply."""
    is_owner: bool = False
    hold: str = ""
    """Why this caller's changes must wait for the user's approval; empty if they need not."""
    check: str = ""
    """The value to record as `Author.check` on this caller's changes."""
    scope_ref: ScopeRef | None = None
    """The scope that the owner has picked to work in, when there is no checkout."""
    sources: tuple[tuple[str, str], ...] = ()
    """For each untrusted source behind `hold`, the `(setting, entry)` that would trust it."""
    is_attended: bool = False
    """Whether a person is known to take part in the caller's conversation."""
    subagent: Subagent | None = None
    in_agents_shell: bool = False
    """Whether it is a command that a model may have run in the owner's name."""
    find_private: Callable[[str], set[str]] | None = None
    """Finds the words of a text that were marked as private in the caller's conversation."""
    cwd: str = ""
    """The folder that it works in, which is in its checkout; empty if that is unknown."""

    def refuse_private(self, text: str, earlier: str = "") -> None:
        """Refuse a text that has private words, other than those of the text that it replaces."""
        if self.find_private and (found := self.find_private(text) - self.find_private(earlier)):
            raise InvalidInput(
                "It repeats what the user marked as <private> in this conversation, which is "
                f"never stored. Leave out: {', '.join(sorted(found)[:_WORDS_SHOWN])}."
            )

    @property
    def is_an_agent(self) -> bool:
        """Whether a model may be behind it, as itself or through its shell."""
        return self.in_agents_shell or not self.is_owner

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names by which a memory or a team can be limited to it. No limit binds the owner."""
        return None if self.is_owner else tuple(filter(None, (self.agent, self.identity)))

    def may_see(self, memory: Memory) -> bool:
        """Return whether a memory's limit admits it. An agent may ask for its subagents' notes."""
        allowed = {each.partition(SUBAGENT_MARK)[0] for each in memory.agents}
        return self.is_offered(memory) or not allowed.isdisjoint(self.names or ())

    def is_offered(self, memory: Memory) -> bool:
        """Return whether this principal may get the memory without searching for it."""
        agents = memory.agents
        return self.is_owner or not agents or not set(agents).isdisjoint(self.names or ())

    def is_given(self, memory: Memory, paths: Iterable[str] = ()) -> bool:
        """Return whether a memory comes to it unasked: offered, not superseded, and valid here.

        `paths` are those that it is working on besides its folder, from the repository's root.
        """
        if memory.successor or not self.is_offered(memory):
            return False
        validity = memory.validity
        return not any(validity) or (
            validity.holds_on(self.branch) and validity.covers([self.subfolder, *paths])
        )

    @property
    def branch(self) -> str:
        return self.checkout.branch if self.checkout else ""

    @property
    def subfolder(self) -> str:
        """Its folder, from the repository's root."""
        if not (self.checkout and self.cwd):
            return "."
        return relative(os.path.realpath(self.cwd), self.checkout.worktree)

    @property
    def author(self) -> Author:
        return Author(self.identity or self.agent, self.session, self.branch, self.check)

    @property
    def shares_a_thread(self) -> bool:
        return self.thread not in ("", self.session)

    @property
    def thread_scope(self) -> ScopeRef | None:
        if not self.thread:
            return None
        fits_a_folder = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,79}", self.thread)
        return ScopeRef(Scope.THREAD, self.thread if fits_a_folder else digest(self.thread)[:32])


OWNER = Principal("user", is_owner=True)
TEXT_MODEL = Principal("text model")
"""No limit can name it, so it sees only what every agent may."""


def standing_hold(settings: Settings) -> str:
    """Return the `Principal.hold` that the settings put on every change; empty if none."""
    return "the user approves every change" if settings.approval == "always" else ""
