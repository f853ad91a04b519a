"""Making a memory a guard, which stops a matching tool call once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fleet_memory.app.memories import memories_here
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.limits import refuse_secret
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.properties import listed
from fleet_memory.core.records import State
from fleet_memory.core.shell import parse_line
from fleet_memory.core.text import shorten, storable
from fleet_memory.runtime import Runtime
from fleet_memory.store.guards import guard_patterns, set_guard

_LONGEST_PATTERN = 200


class Guard(NamedTuple):
    """A memory that stops the calls which fit one of its patterns."""

    memory: Memory
    patterns: list[str]


def list_guards(runtime: Runtime) -> list[Guard]:
    found = (
        (runtime.store.records.get(id_), each)
        for id_, each in guard_patterns(runtime.store.db).items()
    )
    return [Guard(r.memory, patterns) for r, patterns in found if r and r.state is State.LIVE]


def make_guard(runtime: Runtime, name: str, patterns: Sequence[str], scope: Scope | None) -> Guard:
    """Make a memory a guard for these patterns, or without any for the triggers it has now."""
    memory = memories_here(runtime).to_change(name, scope)
    chosen = [each.strip() for each in patterns or listed(memory.properties, "triggers")]
    if not chosen:
        raise InvalidInput(
            "Name a command or a path for it to stop, such as 'git push --force'."
        ).at("patterns")
    for pattern in chosen:
        refuse_secret(pattern, "The pattern", "patterns")
        is_one_line = pattern.isprintable() and len(pattern) <= _LONGEST_PATTERN
        if not (
            is_one_line and (len(pattern.split()) == 1 or len(parse_line(pattern).commands) == 1)
        ):
            raise InvalidInput(f"{shorten(pattern, 60)!r} is not one command or one path.").at(
                "patterns"
            )
    return _set(runtime, memory, chosen)


def remove_guard(runtime: Runtime, name: str, scope: Scope | None) -> Guard:
    record = runtime.store.records.get(storable(name))  # by its id, also from the trash
    return _set(
        runtime, record.memory if record else memories_here(runtime).to_change(name, scope), []
    )


def _set(runtime: Runtime, memory: Memory, patterns: list[str]) -> Guard:
    with runtime.store.db.transaction():
        set_guard(runtime.store.db, memory.id, patterns)
    return Guard(memory, patterns)
