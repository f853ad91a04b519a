"""Comparing an agent's notes with a snapshot, and putting the snapshot back."""

from dataclasses import dataclass, replace
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.folder import is_index, notes_in
from fleet_memory.adapters.notes.records import NoteStore
from fleet_memory.core.diffs import text_diff
from fleet_memory.core.errors import Outdated
from fleet_memory.platform import files
from fleet_memory.store.ledger import SECTION_KEY
from fleet_memory.store.store import Store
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
    """Return the files that differ from the snapshot, except those left out then or now."""
    today = replace(snapshot, left_out=[])
    now = {snapshot.path_of(name): data for name, data in present_files(today)}
    saved = {snapshot.path_of(name): data for name, data in snapshots.files(snapshot).items()}
    untouchable = [*snapshot.left_out, *today.left_out]
    changed = (path for path in sorted(now | saved) if saved.get(path) != now.get(path))
    wanted = (path for path in changed if any(map(path.is_relative_to, folders)))
    paths = (path for path in wanted if not any(map(path.is_relative_to, untouchable)))
    return [Difference(path, saved.get(path), now.get(path)) for path in paths]


def restore(
    store: Store, source: Source, snapshot: Snapshot, changes: list[Difference]
) -> Snapshot:
    """Restore the changed files from a snapshot, and return a new snapshot that undoes it."""
    for change in changes:
        if files.read_if_present(change.path) != change.now:
            raise Outdated(f"{change.path} has changed since the preview. Nothing was restored.")
    stores = [
        NoteStore(Path(folder), Path(working_copy) if working_copy else None)
        for folder, working_copy in zip(snapshot.folders, snapshot.working_copies, strict=True)
    ]
    undo = Snapshots(store).take(source, stores, f"before restoring {snapshot.id}")
    for change in changes:
        if not files.replace_if_unchanged(change.path, change.now, change.saved):
            continue  # changed in this very moment, so the user has not agreed to lose it
        for folder in filter(change.path.is_relative_to, snapshot.folders):
            _realign_ledger(store, source, Path(folder), change)
    return undo


def _realign_ledger(store: Store, source: Source, folder: Path, change: Difference) -> None:
    """Rewind the ledger for a restored file, so that a write-back brings the newer text again.

    What a restore undid was not the agent's own change.
    """
    path, data = change.path, change.saved
    read = notes_in(path, data, is_index(folder, path, source.index_file)) if data else []
    notes = {note.key: note for note in read}
    for base in store.ledger.for_folder(str(folder)):
        if SECTION_KEY.sub("", base.key) != str(path):
            continue
        if (note := notes.get(base.key)) is None:
            store.ledger.drop(base)
            continue
        texts = (each.content for each in store.records.history(base.memory_id))
        if same := [text for text in texts if text.plain_body == note.content.plain_body]:
            then = next((t for t in same if t.note_hash == note.content.note_hash), same[0])
            store.ledger.record(base._replace(source_hash=note.hash, memory_hash=then.note_hash))
