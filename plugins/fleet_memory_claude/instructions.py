"""The instruction files that Claude Code loads."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fleet_memory.plugin import InstructionFiles, Loaded, Place, read_config
from fleet_memory_claude.settings import project_files

_MAIN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
RULES = InstructionFiles(".claude/rules/**/*.md", has_imports=True, paths_key="paths")
OWN = (
    InstructionFiles("CLAUDE.md", is_users=True, has_imports=True),
    RULES._replace(pattern="rules/**/*.md", is_users=True),
    *(InstructionFiles(name, has_imports=True) for name in _MAIN),
    RULES,
)
_AGENTS_MD = [
    InstructionFiles(each, has_imports=True) for each in ("AGENTS.md", ".claude/AGENTS.md")
]
_AGENTS_MD_SINCE = "2.1.277"
_MODE = ("pluginConfigs", "agents-md@builtin", "options", "instructionFiles")


def loaded(place: Place) -> Iterator[Loaded]:
    reach, users = _reach_of_imports(place), place.profile.root / "CLAUDE.md"
    own = list(place.matching(OWN, [*place.from_top, *place.below], reach))
    yield from own
    shared = list(place.matching(_AGENTS_MD, [*place.from_top, *place.below], reach))
    if not shared or place.is_older_than(_AGENTS_MD_SINCE):
        return
    excluded, mode = _excludes(place), read_config(place.profile.root / "settings.json", *_MODE)
    main = (each for each in own if not each.paths_key and each.path != users)
    hiding = {
        e.folder for e in main if not any(fnmatchcase(e.path.as_posix(), glob) for glob in excluded)
    }
    if mode == "claude-md-and-agents-md":
        yield from shared
    elif mode in (None, "claude-md-or-agents-md") and hiding.isdisjoint(place.from_top):
        yield from (each for each in shared if each.folder not in hiding)


def _reach_of_imports(place: Place) -> Path:
    """A project's file imports from outside the session's folder only once the user agrees."""
    keys = ("projects", str(place.root), "hasClaudeMdExternalIncludesApproved")
    is_approved = read_config(Path(place.profile.details["state_file"]), *keys) is True
    return Path(place.root.anchor) if is_approved else place.folder


def _excludes(place: Place) -> list[Any]:
    files = (place.profile.root / "settings.json", *project_files(place.profile, place.folder))
    lists = (read_config(file, "claudeMdExcludes") for file in files)
    return [str(glob) for each in lists if isinstance(each, list) for glob in each]
