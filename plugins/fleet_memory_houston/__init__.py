"""Houston's memory: a folder of notes for the user, and one for each repository."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from fleet_memory import plugin
from fleet_memory.adapters.helpers import split_front_matter


class Houston(plugin.Source):
    name = "houston"
    title = "Houston"
    keeps_ties = True

    def find_stores(
        self, machine: plugin.Machine, folders: Sequence[Path]
    ) -> Iterable[plugin.NoteStore]:
        root = machine.folder("HOUSTON_MEMORY_DIR") or machine.home / ".houston" / "memory"
        return _stores_in(root, folders)

    def stores_at(self, path: Path, folders: Sequence[Path]) -> Iterable[plugin.NoteStore]:
        found = _stores_in(path, folders) or _stores_in(path / "memory", folders)
        return found or [_user_store(path) if path.name == "global" else _repo_store(path, folders)]

    def read(self, store: plugin.NoteStore) -> Iterable[plugin.Note]:
        for file in plugin.read_texts(store.folder):
            note = plugin.without_properties(file.as_note(), ["pinned"])
            front = split_front_matter(file.text)[0]
            if not note.problem and front.text("v") not in ("", "1"):
                problem = "Its `v` is not 1, the one format that is known."
                note = plugin.Note.invalid(file.path, problem)
            content = note.content._replace(pinned=front.text("pinned").lower() == "true")
            written = front.written("description")
            # Houston quotes without escaping, so a backslash there is just a backslash.
            if not note.problem and len(written) > 2 and written[0] == written[-1] == '"':
                content = content._replace(description=written[1:-1])
            yield replace(note, content=content)


def _stores_in(root: Path, folders: Sequence[Path]) -> list[plugin.NoteStore]:
    found = [_user_store(root / "global")] if os.path.isdir(root / "global") else []
    repos = filter(os.path.isdir, sorted(root.glob("repos/[!.]*")))
    return found + [_repo_store(folder, folders) for folder in repos]


def _user_store(folder: Path) -> plugin.NoteStore:
    return plugin.NoteStore(folder, scope=plugin.Scope.USER, label="global")


def _repo_store(folder: Path, folders: Sequence[Path]) -> plugin.NoteStore:
    root = plugin.read_config(folder / "meta.json", "root")
    if isinstance(root, str) and os.path.isabs(root) and os.path.isdir(root):
        return plugin.NoteStore(folder, Path(root), label=folder.name)
    for checkout in map(plugin.find_checkout, folders):
        anchor = os.fsencode(checkout.common_dir or checkout.root)
        if hashlib.sha256(anchor).hexdigest()[:16] == folder.name:
            return plugin.NoteStore(folder, checkout.root, label=folder.name)
    problem = f"its working copy {root} is gone" if root else "no working copy was found"
    return plugin.NoteStore(folder, problem=problem, label=folder.name)


@plugin.hookimpl
def fleet_memory_sources() -> Iterable[plugin.Source]:
    return [Houston()]
