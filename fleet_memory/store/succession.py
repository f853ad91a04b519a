"""When one memory may take the place of another."""

from __future__ import annotations

from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.memory import USER_SCOPE, Memory, Scope, ScopeRef

SUCCESSORS = """links l INDEXED BY links_superseding CROSS JOIN memories s ON s.id = l.source
    WHERE l.relation = 'supersedes' AND l.target = m.id AND s.state = 'live'
        AND s.agents IN ('[]', m.agents) AND (s.place IN (m.place, 'user:')
            OR (s.place LIKE 'team:%' AND (m.place LIKE 'project:%'
                OR m.place LIKE s.place || '-%'))
            OR m.place LIKE 'thread:%')"""
"""The memories `s` that supersede the memory `m`, by the rule of `reaches_readers_of`."""


def reaches_readers_of(new: Memory, old: Memory) -> bool:
    """Return whether those who are given the old memory would be given the new one."""
    is_wider = (
        new.scope_ref in (old.scope_ref, USER_SCOPE, ScopeRef.of_team(old.scope_ref.team))
        or (new.scope, old.scope) == (Scope.TEAM, Scope.PROJECT)
        or old.scope is Scope.THREAD
    )
    return is_wider and new.agents in ((), old.agents)


def check_succession(new: Memory, old: Memory, current: Memory | None) -> None:
    """Refuse that `new`, the revision after `current`, takes the place of `old`, if it may not."""
    if old.id == new.id or (current and current.successor):
        raise InvalidInput(f"{new.name!r} would be superseded itself. Give it a new name.")
    if not reaches_readers_of(new, old):
        raise InvalidInput(
            f"{old.name!r} is read in {old.where}, where {new.name!r} is not always given. "
            "Save it with the same scope to supersede that."
        )
