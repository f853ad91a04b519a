"""Reading the notes that a git repository has committed, whatever its working tree says."""

from collections.abc import Iterator
from pathlib import Path

from fleet_memory.adapters.notes.folder import NOTE_SUFFIXES, NoteText
from fleet_memory.core.errors import StoreUnavailable
from fleet_memory.core.limits import FILE_BYTES
from fleet_memory.core.text import storable
from fleet_memory.platform.checkout import find_checkout
from fleet_memory.platform.git import GitRepo, TreeEntry


def read_committed_texts(worktree: Path) -> Iterator[NoteText]:
    checkout = find_checkout(worktree)
    if checkout.git_dir is None or checkout.worktree != worktree.resolve():
        yield NoteText.from_bytes(worktree, b"", "It is not a git repository.")
        return
    repo = GitRepo(checkout.git_dir)
    try:
        if not repo.run("rev-list", "--ignore-missing", "--max-count=1", "HEAD"):
            return
        entries = list(filter(_is_note, repo.entries("HEAD")))
        contents = repo.contents([entry for entry in entries if not _problem(entry)])
    except StoreUnavailable as error:
        yield NoteText.from_bytes(worktree, b"", str(error))
        return
    for entry in entries:
        path = worktree / storable(entry.path)
        yield NoteText.from_bytes(path, contents.get(entry.path, b""), _problem(entry))


def _is_note(entry: TreeEntry) -> bool:
    is_hidden = any(part.startswith(".") for part in entry.path.split("/"))
    return entry.path.lower().endswith(NOTE_SUFFIXES) and not is_hidden


def _problem(entry: TreeEntry) -> str:
    if not entry.is_file:
        return "It is a link, not a regular file."
    too_large = f"It has {entry.size:,} bytes, over the limit of {FILE_BYTES:,}."
    return too_large if entry.size > FILE_BYTES else ""
