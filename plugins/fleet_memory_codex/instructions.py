"""The instruction files that Codex loads."""

from collections.abc import Iterator

from fleet_memory.plugin import (
    InstructionFiles,
    Loaded,
    Place,
    find_checkout,
    first_of,
    full_path,
    read_config,
)
from fleet_memory_codex.settings import instruction_file

_NAMES = ("AGENTS.override.md", "AGENTS.md")
OWN = tuple(InstructionFiles(name, is_users) for is_users in (True, False) for name in _NAMES)


def loaded(place: Place) -> Iterator[Loaded]:
    yield Loaded(instruction_file(place.profile))
    configs = (*(each / ".codex" for each in reversed(place.from_root)), place.profile.root)
    lists = (
        read_config(each / "config.toml", "project_doc_fallback_filenames") for each in configs
    )
    fallbacks = next((each for each in lists if isinstance(each, list)), [])
    for folder in place.from_root if is_trusted(place) else ():
        yield from first_of(folder, *_NAMES, *map(str, fallbacks))


def is_trusted(place: Place) -> bool:
    """Only a folder that is marked as untrusted has its instructions withheld."""
    projects = read_config(place.profile.root / "config.toml", "projects")
    named = projects.items() if isinstance(projects, dict) else ()
    # On Windows it writes a path in lower case, or with a prefix.
    entries = {full_path(key, place.profile.user_home): entry for key, entry in named}
    found = map(entries.get, (place.folder, place.root, find_checkout(place.folder).root))
    levels = (each.get("trust_level") for each in found if isinstance(each, dict))
    return next(filter(None, levels), "") != "untrusted"
