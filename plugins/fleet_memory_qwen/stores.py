"""Where Qwen Code keeps its notes."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.plugin import transcripts as said
from fleet_memory_qwen.places import Places, Settings
from fleet_memory_qwen.transcript import QwenTranscripts

_UNMATCHED = "no working copy was found under `repo_roots`"
_UNUSED = "the settings here do not have Qwen Code load it"
_UNTRUSTED = "Qwen Code loads it only if you trust that project"


def find(profile: plugin.Profile, folders: Sequence[Path]) -> Iterator[plugin.NoteStore]:
    settings = Settings(profile)
    usual = settings.places()
    starts = _starts([*folders, *_started_in(QwenTranscripts().roots(profile))])
    places = {folder: settings.places(folder) for folder in starts}
    # Those that it has left are read too, as another shell may still lead there.
    bases = list(dict.fromkeys(filter(None, (usual.memory, usual.runtime, profile.root))))
    for base in bases:
        is_in_use = base == usual.memory
        if is_in_use or (base / "memories").is_dir():
            yield plugin.NoteStore(base / "memories", scope=plugin.Scope.USER, loaded=is_in_use)
    for base in bases:
        yield from _projects_in(base, places)
    for folder, own in places.items():
        for notes in _kept_by(folder, own, bases):
            yield _unless_doubtful(notes, folder, own)


def watched(profile: plugin.Profile) -> list[Path]:
    return [(Settings(profile).places().memory or profile.root) / "projects"]


def _projects_in(base: Path, places: dict[Path, Places]) -> Iterator[plugin.NoteStore]:
    projects, owners = base / "projects", dict[str, list[Path]]()
    for folder, own in places.items():
        if _has_own_notes(folder, own) or (projects / _slug(folder) / "memory").is_dir():
            owners.setdefault(_slug(folder), []).append(folder)
    for name in sorted({*owners, *(each.parent.name for each in projects.glob("*/memory"))}):
        notes, fitting = projects / name / "memory", sorted(owners.get(name, ()))
        if len(fitting) == 1:
            own = places[fitting[0]]
            is_in_use = own.memory == base and not own.is_local and _has_own_notes(fitting[0], own)
            if is_in_use or notes.is_dir():
                yield plugin.NoteStore(notes, fitting[0], loaded=is_in_use)
        elif notes.is_dir():
            fits = f"its name fits {' and '.join(map(str, fitting))}"
            yield plugin.NoteStore(notes, problem=fits if fitting else _UNMATCHED)


def _kept_by(folder: Path, own: Places, bases: list[Path]) -> Iterator[plugin.NoteStore]:
    """Yield the stores that are in a project, or that its own settings name."""
    local, team = folder / ".qwen/memory", folder / ".qwen/team-memory"
    if local.is_dir() or (own.is_local and _is_top(folder)):
        yield plugin.NoteStore(local, folder, loaded=own.is_local)
    if team.is_dir() and _is_top(folder):
        yield plugin.NoteStore(team, folder, loaded=own.has_team, is_shared=True)
    if own.memory and own.memory not in bases:
        key = folder if own.is_per_folder else plugin.find_checkout(folder).worktree
        notes = own.memory / "projects" / _slug(key) / "memory"
        if notes.is_dir() or (key == folder and not own.is_local):
            yield plugin.NoteStore(notes, folder, loaded=not own.is_local)
        if (own.memory / "memories").is_dir():  # the user's, but only sessions there have them
            yield plugin.NoteStore(own.memory / "memories", folder, loaded=True, is_shared=True)


def _unless_doubtful(notes: plugin.NoteStore, folder: Path, own: Places) -> plugin.NoteStore:
    """Have a store only listed, if a clone may have brought what Qwen Code would not load."""
    real = Path(os.path.realpath(notes.folder))
    if notes.folder.is_relative_to(folder) and not real.is_relative_to(folder):
        problem = "it links out of its project"
    elif own.asks_for_trust:
        problem = _UNTRUSTED
    elif not notes.loaded:
        problem = _UNUSED
    else:
        return notes
    return replace(notes, working_copy=None, loaded=False, problem=problem)


def _has_own_notes(folder: Path, own: Places) -> bool:
    return own.is_per_folder or _is_top(folder)


def _is_top(folder: Path) -> bool:
    return plugin.find_checkout(folder).worktree == folder


def _starts(folders: Iterable[Path]) -> list[Path]:
    present = dict.fromkeys(Path(os.path.realpath(each)) for each in folders if os.path.isdir(each))
    checkouts = map(plugin.find_checkout, present)
    tops = (top for each in checkouts for top in (each.worktree, *each.linked_worktrees))
    return list(dict.fromkeys([*present, *tops]))


def _slug(folder: Path) -> str:
    """A character beyond 16 bits is two to JavaScript."""
    path = str(folder).lower() if plugin.is_windows_path(str(folder)) else str(folder)
    return re.sub("[^A-Za-z0-9]", lambda c: "-" * (1 + (ord(c[0]) > 0xFFFF)), path)


def _started_in(roots: Iterable[Path]) -> Iterator[Path]:
    for chats in (each for root in roots for each in root.glob("projects/*/chats")):
        for file in sorted(chats.glob("*.jsonl"))[:1]:
            with contextlib.suppress(OSError):
                match next(QwenTranscripts().records(said.Transcript(file, file.stem), 0), None):
                    case {"cwd": str(folder)}, _:
                        yield Path(folder)
