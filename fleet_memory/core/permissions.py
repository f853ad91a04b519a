"""What a session may do. Every limit can only narrow, so their order does not matter."""

from enum import StrEnum
from typing import NamedTuple

from fleet_memory.core.errors import InvalidInput

ACCESS_VARIABLE = "FLEET_MEMORY_ACCESS"
RULE = "^(read|write|save|forget|feedback|history)(:(thread|project|team|user))?$"
"""What a rule can deny. `write` is the three actions after it, and `history` is conversations."""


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
    """The setting or launch option that restricted `access` most, for error messages."""
    rules: tuple[str, ...] = ()
    """The deny rules, each as `action` or `action:scope`."""

    def narrowed(self, access: str | None, cause: str) -> "Permissions":
        """Return these permissions limited to at most `access`; unchanged if it is empty.

        An unknown access level, as from a newer version, allows nothing.
        """
        order = list(Access)
        level = order.index(Access(access)) if access in order else 0
        if not access or level >= order.index(self.access):
            return self
        return self._replace(access=order[level], cause=cause)

    def refusal(self, action: str, scope: str = "") -> str:
        """Return the reason why `action` is denied in `scope`, or "" if it is allowed."""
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


class Rights(StrEnum):
    """What a remote lets a device do. What it only may propose waits for somebody's approval."""

    READ = "read"
    PROPOSE = "propose"
    WRITE = "write"


class Role(StrEnum):
    """A member's role in a team on a server."""

    READER = "reader"
    WRITER = "writer"
    ADMIN = "admin"
