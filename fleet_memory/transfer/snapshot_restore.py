"""Comparing an agent's notes with a snapshot, and putting the snapshot back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from fleet_memory.core import files
from fleet_memory.core.diffs import text_diff
from fleet_memory.core.errors import Outdated
from fleet_memory.host.notes.records import NoteStore
from fleet_memory.host.source import Source
from fleet_memory.transfer.snapshots import Snapshot, Snapshots, as_text, present_files


@dataclass(frozen=True)
class Difference:
    path: Path
    saved: bytes | None
    now: bytes | None

    @property
    def status(self) -> str:
        """What a restore does to the file."""
        return "remove" if self.saved is None else "add" if self.now is None else "update"

    @property
    def diff(self) -> str:
        labels = (f"snapshot: {self.path}", f"now: {self.path}")
        return text_diff(as_text(self.saved or b""), as_text(self.now or b""), labels)


def differences(snapshots: Snapshots, snapshot: Snapshot, folders: set[str]) -> list[Difference]:
    """A file that was left out then, or would be now, is never among them."""
    today = replace(snapshot, left_out=[])
    now = {snapshot.path_of(name): data for name, data in present_files(today)}
    saved = {snapshot.path_of(name): data for name, data in snapshots.files(snapshot).items()}
    untouchable = [*snapshot.left_out, *today.left_out]
    return [
        Difference(path, saved.get(path), now.get(path))
        for path in sorted(now | saved)
        if saved.get(path) != now.get(path)
        and any(map(path.is_relative_to, folders))
        and not any(map(path.is_relative_to, untouchable))
    ]


def restore(
    snapshots: Snapshots, source: Source, snapshot: Snapshot, changes: list[Difference]
) -> Snapshot:
    """Gives the snapshot that undoes it."""
    for change in changes:
        if files.read_if_present(change.path) != change.now:
            raise Outdated(f"{change.path} has changed since the preview. Nothing was restored.")
    stores = [
        NoteStore(Path(folder), Path(working_copy) if working_copy else None)
        for folder, working_copy in zip(snapshot.folders, snapshot.working_copies, strict=True)
    ]
    undo = snapshots.take(source, stores, f"before restoring {snapshot.id}")
    for change in changes:
        if files.read_if_present(change.path) != change.now:
            continue  # changed in this very moment, so the user has not agreed to lose it
        if change.saved is None:
            files.remove(change.path)
        else:
            files.write_atomically(change.path, change.saved)
    return undo
