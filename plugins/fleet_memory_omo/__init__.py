"""OMO's memory: a git repository of notes for each project or named agent."""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory.adapters.helpers import read_committed_texts, subfolders
from fleet_memory.plugin import Machine, Note, NoteStore, Scope, Source, find_checkout, hookimpl

_SUBFOLDER_LEVELS = 2


class Omo(Source):
    name = "omo"
    title = "OMO"
    keeps_ties = True

    def find_stores(self, machine: Machine, folders: Sequence[Path]) -> Iterable[NoteStore]:
        root = machine.folder("OMO_MEMORY_HOME") or machine.home / ".omo" / "memory"
        return [_store(repo, folders) for repo in sorted(root.glob("agents/*/repo"))]

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[NoteStore]:
        patterns = ("repo", "agents/*/repo", "memory/agents/*/repo")
        repos = [repo for pattern in patterns for repo in sorted(path.glob(pattern))]
        return [_store(repo, folders) for repo in repos or [path]]

    def read(self, store: NoteStore) -> Iterable[Note]:
        for file in read_committed_texts(store.folder):
            note = file.as_note()
            # What is in system/ goes into every prompt, which is what a pin is for.
            pinned = file.path.is_relative_to(store.folder / "system")
            yield replace(note, content=note.content._replace(pinned=pinned))


def _store(repo: Path, folders: Sequence[Path]) -> NoteStore:
    """Return the note store for an OMO repository, matched to a working copy or user scope.

    Its id ends in a hash of the folder that OMO was started in, or of an agent's name.
    """
    label = repo.parent.name
    slug, _, hashed = label.rpartition("-")
    if _short_hash(slug) == hashed:
        return NoteStore(repo, scope=Scope.USER, needs_confirmation=True, label=label)
    worktrees = [tree for folder in folders for tree in find_checkout(folder).linked_worktrees]
    tops = [*folders, *worktrees]
    starts = itertools.chain(tops, *(_folders_below(top, _SUBFOLDER_LEVELS) for top in tops))
    start = next((folder for folder in starts if _short_hash(folder) == hashed), None)
    return NoteStore(repo, start, problem="" if start else "no working copy was found", label=label)


def _folders_below(folder: Path, levels: int) -> Iterator[Path]:
    for sub in subfolders(folder):
        if not sub.name.startswith(".") and sub.name != "node_modules":
            yield sub
            yield from _folders_below(sub, levels - 1) if levels > 1 else ()


def _short_hash(source: str | Path) -> str:
    return hashlib.sha256(os.fsencode(source)).hexdigest()[:8]


@hookimpl
def fleet_memory_sources() -> Iterable[Source]:
    return [Omo()]
