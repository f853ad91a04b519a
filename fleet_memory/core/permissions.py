"""What a session may do. Every limit can only narrow, so their order does not matter."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from fleet_memory.core.errors import InvalidInput

ACCESS_VARIABLE = "FLEET_MEMORY_ACCESS"
ACTIONS = ("read", "write", "save", "forget", "feedback", "history")
"""`write` is any of the three after it. `save` covers patches, and `history` conversations."""


class Access(StrEnum):
    NONE = "none"
    READ = "read"
    WRITE = "write"

    @classmethod
    def parse(cls, word: str) -> "Access":
        try:
            return cls(word.strip().lower())
        except ValueError:
            raise InvalidInput(f"Unknown access {word!r}. Use none, read or write.") from None


class Permissions(NamedTuple):
    access: Access = Access.WRITE
    cause: str = ""
    """What narrowed it most."""
    rules: tuple[str, ...] = ()
    """What is denied, each as `action` or `action:scope`."""

    def narrowed(self, access: str | None, cause: str) -> "Permissions":
        """A word that is no access, as from a newer version, allows nothing."""
        order = list(Access)
        level = order.index(Access(access)) if access in order else 0
        if not access or level >= order.index(self.access):
            return self
        return self._replace(access=order[level], cause=cause)

    def refusal(self, action: str, scope: str = "") -> str:
        """Why this is not allowed; empty if it is."""
        if self.access is Access.NONE:
            return f"This session has no access to memory, because of {self.cause}."
        reads = action in ("read", "history")
        if self.access is Access.READ and not reads:
            return f"This session may only read memory, because of {self.cause}."
        covering = ("read", action) if reads else ("read", "write", action)
        for rule in self.rules:
            denied, _, where = rule.partition(":")
            if denied in covering and where in ("", scope):
                return f"The user's rule `{rule}` denies this agent that."
        return ""


def permissions_for(
    settings: Mapping[str, Any],
    agent: str,
    identity: str = "",
    launched_with: Iterable[str | None] = (),
) -> Permissions:
    """An agent's own `access` replaces the general one. An identity's can only narrow it."""
    own, named = (settings.get("agents", {}).get(name, {}) for name in (agent, identity))
    rules = (rule for table in (settings, own, named) for rule in table.get("deny") or ())
    limit = Permissions(rules=tuple(rules))
    limit = limit.narrowed(own.get("access") or settings.get("access"), f"the setting for {agent}")
    limit = limit.narrowed(named.get("access"), f"the setting for {identity}")
    for access in launched_with:
        limit = limit.narrowed(access, "how it was launched")
    return limit
