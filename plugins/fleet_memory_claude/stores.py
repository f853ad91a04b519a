"""Matching Claude Code's memory folders with working copies."""

import contextlib
import os
import string
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory.adapters.helpers import json_or_none
from fleet_memory.plugin import NoteStore, Profile, Scope, find_checkout, read_config
from fleet_memory_claude import settings

_UNMATCHED = "no working copy was found under `repo_roots`"
_TRANSCRIPTS_PER_FOLDER = 25
_TRANSCRIPT_HEAD_BYTES = 512 * 1024
_LONGEST = 200
_KEPT = frozenset(map(ord, string.ascii_letters + string.digits))
_DIGITS = string.digits + string.ascii_lowercase


def bases(profile: Profile) -> list[Path]:
    """Return the folder that its notes are under, and the usual one if that is another."""
    return list(dict.fromkeys([settings.memory_base(profile), profile.root]))


def find(profile: Profile, folders: Sequence[Path]) -> Iterator[NoteStore]:
    in_use, *left = bases(profile)
    owners = _owners(profile, folders)
    yield from _find_in(in_use / "projects", profile, owners)
    for projects in (base / "projects" for base in left):
        for notes in _find_in(projects, profile, owners):
            if notes.folder.is_relative_to(projects) and notes.folder.is_dir():
                yield replace(notes, loaded=False)


def _find_in(projects: Path, profile: Profile, owners: dict[str, set[Path]]) -> Iterator[NoteStore]:
    shared, shared_remark = settings.memory_directory(profile, [profile.root / "settings.json"])
    if shared:
        # One folder for every project: its notes reach them all, as user memories do.
        yield NoteStore(shared, scope=Scope.USER, loaded=True, remark=shared_remark)
    on_disk = {folder.parent.name for folder in projects.glob("*/memory")}
    for name in sorted(on_disk | set(owners)):
        folder, roots = projects / name / "memory", sorted(owners.get(name, ()))
        present = [root for root in roots if os.path.isdir(root)]
        if len(roots) > 1:
            candidates = " and ".join(map(str, roots))
            claimants: list[Path | None] = [*present]
            for claimant in claimants or [None]:
                yield NoteStore(folder, claimant, problem=f"its name fits {candidates}")
        elif present:
            root = present[0]
            files = settings.project_files(profile, root)
            moved, remark = settings.memory_directory(profile, files)
            if moved or shared:
                yield NoteStore(moved or shared or folder, root, loaded=True, remark=remark)
            pinned = profile.details.get("project_folder")
            is_current = name == pinned if pinned else name in map(slug, _all_kept_under(root))
            loaded = is_current and not (moved or shared)
            remark = "" if moved or shared else remark or shared_remark
            yield NoteStore(folder, root, loaded=loaded, remark=remark)
        elif name in on_disk:
            gone = f"its working copy {roots[0]} is gone" if roots else _UNMATCHED
            yield NoteStore(folder, problem=gone)


def recorded_folders(profile: Profile) -> list[Path]:
    """Return every folder in which Claude Code has recorded a session."""
    projects = read_config(Path(profile.details["state_file"]), "projects")
    paths = [*(projects if isinstance(projects, dict) else ())]
    paths += _values(profile.root / "history.jsonl", "project")
    for memory in profile.root.glob("projects/*/memory"):
        paths += _transcript_folders(memory.parent)
    # A session in a subfolder or worktree has its transcripts apart from the project's notes.
    for project in profile.root.glob("projects/*"):
        paths += _transcript_folders(project, most=1)
    usable = (path for path in paths if os.path.isabs(path) and "\0" not in path)
    return list(map(Path, dict.fromkeys(usable)))


def _owners(profile: Profile, folders: Sequence[Path]) -> dict[str, set[Path]]:
    """Map each folder name under `projects/` to the projects whose notes would be kept in it."""
    owners: dict[str, set[Path]] = defaultdict(set)
    present = (find_checkout(folder) for folder in folders if os.path.isdir(folder))
    worktrees = [each for checkout in present for each in checkout.linked_worktrees]
    for folder in dict.fromkeys([*folders, *worktrees]):
        root = find_checkout(folder).root if os.path.isdir(folder) else folder
        owners[slug(_notes_key_path(folder) if os.path.isdir(folder) else root)].add(root)
        # Earlier versions kept notes under the starting folder, not the repository's root.
        if os.path.isdir(profile.root / "projects" / slug(folder) / "memory"):
            owners[slug(folder)].add(root)
    if pinned := profile.details.get("project_folder"):
        for path in _transcript_folders(profile.root / "projects" / pinned):
            owners[pinned].add(find_checkout(Path(path)).root)
    return owners


def _notes_key_path(folder: Path) -> Path:
    """Return the path whose slug names a folder's notes: its root, or a worktree's bare clone."""
    checkout = find_checkout(folder)
    is_linked = checkout.common_dir != checkout.git_dir
    if is_linked and checkout.common_dir and checkout.common_dir.name != ".git":
        return checkout.common_dir
    return checkout.root


def _all_kept_under(root: Path) -> list[Path]:
    present = filter(os.path.isdir, find_checkout(root).linked_worktrees)
    return [root, *map(_notes_key_path, present)]


def _transcript_folders(project: Path, most: int = _TRANSCRIPTS_PER_FOLDER) -> list[str]:
    transcripts = sorted(project.glob("*.jsonl"))[:most] if os.path.isdir(project) else []
    starts = (next(_values(file, "cwd", _TRANSCRIPT_HEAD_BYTES), "") for file in transcripts)
    return [start for start in starts if start]


def _values(jsonl: Path, key: str, head_bytes: int = -1) -> Iterator[str]:
    with contextlib.suppress(OSError), jsonl.open("rb") as file:
        budget = head_bytes
        while budget and (line := file.readline(budget)):
            budget -= len(line) if budget > 0 else 0
            record = json_or_none(line)
            if isinstance(record, dict) and isinstance(value := record.get(key), str):
                yield value


def slug(folder: Path) -> str:
    """Return the name of a project's folder. It is lossy, so it is never decoded to a path."""
    encoded = str(folder).encode("utf-16-le", "surrogatepass")
    units = [unit for (unit,) in struct.iter_unpack("<H", encoded)]
    plain = "".join(chr(unit) if unit in _KEPT else "-" for unit in units)
    if len(plain) <= _LONGEST:
        return plain
    hashed = 0
    for unit in units:
        hashed = (hashed * 31 + unit) & 0xFFFFFFFF
    return f"{plain[:_LONGEST]}-{_base36(min(hashed, 2**32 - hashed))}"


def _base36(number: int) -> str:
    rest, digit = divmod(number, 36)
    return (_base36(rest) if rest else "") + _DIGITS[digit]
