"""The profile: a short form, kept as an ordinary pinned user memory."""

from __future__ import annotations

from collections.abc import Mapping

from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.text import shorten
from fleet_memory.store.operations import Draft, Memories

NAME = "profile"
FIELDS = {
    "name": "Name",
    "role": "Role",
    "communication": "How to communicate",
    "goals": "Goals",
    "projects": "Projects",
    "avoid": "What to avoid",
}


def read_profile(memories: Memories) -> tuple[Memory | None, dict[str, str]]:
    try:
        memory = memories.read(NAME, Scope.USER)
    except NotFound:
        return None, dict.fromkeys(FIELDS, "")
    lines = memory.body.split("\n")
    return memory, {
        key: next((line.partition(":")[2].strip() for line in lines if _is_of(line, key)), "")
        for key in FIELDS
    }


def save_profile(memories: Memories, changes: Mapping[str, str]) -> Memory:
    """An empty answer takes its line away. Lines that are not the form's stay."""
    memory, answers = read_profile(memories)
    answers |= {key: " ".join(value.split()) for key, value in changes.items()}
    filled = [f"{FIELDS[key]}: {value}" for key, value in answers.items() if value]
    others = [
        line
        for line in (memory.body.split("\n") if memory else ())
        if not any(_is_of(line, key) for key in FIELDS)
    ]
    body = "\n".join([*(f"- {line}" for line in filled), *others]).strip()
    if not body:
        raise InvalidInput("The profile would be empty. `fleet-memory forget profile` removes one.")
    description = shorten("; ".join(filled), 500) or "Who the user is"
    memories.save(
        Draft(NAME, description, body, Scope.USER, "user", memory.revision if memory else None)
    )
    return memories.pin(NAME, True, Scope.USER)


def _is_of(line: str, key: str) -> bool:
    return line.startswith(f"- {FIELDS[key]}:")
