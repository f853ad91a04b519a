"""The profile: a short form, kept as an ordinary pinned user memory."""

from collections.abc import Mapping

from fleet_memory.app.memories import Memories
from fleet_memory.app.saving import Draft
from fleet_memory.core.errors import InvalidInput, NotFound
from fleet_memory.core.memory import Memory, Scope
from fleet_memory.core.text import shorten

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


def save_profile(memories: Memories, changes: Mapping[str, str]) -> None:
    """Apply the changed answers to the profile, then save and pin it.

    An empty answer removes its line. All other lines stay where they are.
    """
    memory, earlier = read_profile(memories)
    answers = earlier | {key: " ".join(value.split()) for key, value in changes.items()}
    lines = memory.body.split("\n") if memory else []
    for key in (key for key in FIELDS if answers[key] != earlier[key]):
        line = [f"- {FIELDS[key]}: {answers[key]}"] if answers[key] else []
        lines[_lines_of(key, lines)] = line
    if not (body := "\n".join(lines).strip()):
        raise InvalidInput("The profile would be empty. `fleet-memory forget profile` removes one.")
    is_the_users = memory and memory.description != _description(earlier)
    description = memory.description if memory and is_the_users else _description(answers)
    revision = memory.revision if memory else None
    memories.save(Draft(NAME, description, body, Scope.USER, "user", revision))
    memories.pin(NAME, True, Scope.USER)


def _lines_of(key: str, lines: list[str]) -> slice:
    """Return the slice for this field: its line, or the spot after the last field or at the end."""
    end = len(lines)
    for at, line in enumerate(lines):
        if _is_of(line, key):
            return slice(at, at + 1)
        if any(_is_of(line, each) for each in FIELDS) or (at == end and line[:1].isspace()):
            end = at + 1
    return slice(end, end)


def _description(answers: Mapping[str, str]) -> str:
    filled = (f"{FIELDS[key]}: {value}" for key, value in answers.items() if value)
    return shorten("; ".join(filled), 500) or "Who the user is"


def _is_of(line: str, key: str) -> bool:
    return line.startswith(f"- {FIELDS[key]}:")
