"""Bringing the database in line with the files, which people may edit, add, move and delete."""

import contextlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from fleet_memory.core.errors import FleetMemoryError, Forgotten, InvalidInput, describe
from fleet_memory.core.ids import digest, new_id
from fleet_memory.core.records import FORGOTTEN, KEPT, Record, State
from fleet_memory.core.text import storable
from fleet_memory.platform import files
from fleet_memory.store import memory_files, meta
from fleet_memory.store.change import Action, Change, FileState
from fleet_memory.store.folders import stamp_of_folder
from fleet_memory.store.pending import TICK_NS
from fleet_memory.store.principal import OWNER
from fleet_memory.store.stamp import note_scan
from fleet_memory.store.tables import Tables
from fleet_memory.store.writer import Writer, writing

MANY_VANISHED = 5
"""If this many files vanish at once, it may be an accident, so the user is asked."""


def reconcile(store: Tables) -> None:
    """Finish interrupted changes and adopt hand edits. Takes the lock only if there are any."""
    if not store.persistent:
        return
    if store.db.get(meta.BEHIND):
        _reapply_deletions(store)
    if store.db.get(meta.PROPERTIES_TO_ADOPT):
        _flag_files_with_new_properties(store)
    on_disk, leftovers, stamps = _scan(store.home.memories)
    known = _known_signatures(store)
    suspects = {path for path in on_disk | known if on_disk.get(path) != known.get(path)}
    if suspects or leftovers or store.db.one("SELECT 1 FROM pending_files"):
        with writing(store) as writer:
            for leftover in leftovers:
                with contextlib.suppress(OSError):
                    os.unlink(leftover)
            _Reconciler(store, writer).examine(suspects)
    note_scan(store, stamps)


def _reapply_deletions(store: Tables) -> None:
    """Forget or purge again the memories that a database restored from backup brought back."""
    with writing(store) as writer:
        forgetting = (Action.FORGET, "tombstones", FORGOTTEN)
        for action, table, done in (forgetting, (Action.PURGE, "traces", (State.PURGED,))):
            query = f"SELECT id FROM memories WHERE id IN (SELECT memory_id FROM {table})"
            for record in map(store.records.get, store.db.column(query)):
                if record and record.state not in done:
                    writer.apply_as_owner(action, record.memory)
        store.db.put(meta.BEHIND, None)


def _flag_files_with_new_properties(store: Tables) -> None:
    """Flag for rereading the files with hand-added front matter keys, which format 1 ignored."""
    with writing(store) as writer:
        for record in store.records.ranked(None):
            try:
                data = memory_files.read(store.home.memories / record.path)
                found = memory_files.parse(data, "note").content.properties
            except (FleetMemoryError, OSError):
                continue  # it has changed, so it is read again anyway
            if found != record.memory.properties:
                writer.track_file(record.memory.id, FileState(record.path, "", ""))
        store.db.put(meta.PROPERTIES_TO_ADOPT, None)


def adopt_edits(store: Tables, records: Iterable[Record]) -> None:
    """Adopt hand edits of only these memories' files. Missing files wait for a full scan."""
    with writing(store) as writer:
        paths = (record.path for record in records)
        present = {path for path in paths if (store.home.memories / path).exists()}
        _Reconciler(store, writer).examine(present)


def _scan(root: Path) -> tuple[dict[str, str], list[str], dict[str, str]]:
    signatures: dict[str, str] = {}
    leftovers: list[str] = []
    folders, stamps = [""], {}
    while folders:
        prefix = folders.pop()
        stamps[storable(prefix)] = stamp_of_folder(root, prefix)
        with contextlib.suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.name.startswith("."):
                    if entry.name.endswith(files.STAGED_SUFFIX):
                        leftovers.append(entry.path)
                elif entry.is_dir(follow_symlinks=prefix.count("/") < 2):
                    folders.append(f"{prefix}{entry.name}/")
                elif entry.name[-3:].lower() == ".md":
                    with contextlib.suppress(OSError):
                        signatures[storable(prefix + entry.name)] = files.signature(entry.stat())
    return signatures, leftovers, stamps


def _known_signatures(store: Tables) -> dict[str, str]:
    query = "SELECT path, file_stat FROM memories WHERE +state = ?"
    known = dict(store.db.execute(query, (State.LIVE,)))
    # Any later change may have removed a withheld file's cause, such as a clash of names.
    query = "SELECT path, iif(seen_at_sequence = ?, file_stat, '') FROM withheld_files"
    return known | dict(store.db.execute(query, (store.records.last_sequence(),)))


class _Reconciler:
    def __init__(self, store: Tables, writer: Writer) -> None:
        self._store = store
        self._writer = writer
        self._root = store.home.memories
        self._vanished: dict[str, Record] = {}

    def examine(self, paths: set[str]) -> None:
        present = []
        for path in sorted(paths - set(self._writer.pending.paths())):
            self._store.db.execute("DELETE FROM withheld_files WHERE path = ?", (path,))
            record = self._store.records.at_path(path)
            if self._exists(path):
                present.append((record is None, path))
            elif record:
                self._vanished[record.memory.id] = record
        for _, path in sorted(present):
            self._adopt_or_withhold(path)
        self._settle_vanished()
        query = "UPDATE withheld_files SET seen_at_sequence = ? WHERE seen_at_sequence < 0"
        self._store.db.execute(query, (self._store.records.last_sequence(),))

    def _exists(self, path: str) -> bool:
        try:
            os.stat(self._root / path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            return True  # out of reach is not deleted
        return True

    def _adopt_or_withhold(self, path: str) -> None:
        record = self._store.records.at_path(path)
        try:
            self._adopt(path, record)
        except (FleetMemoryError, OSError) as error:
            if files.is_in_use(error):
                return  # the next scan tries again
            signature = files.signature_on_disk(self._root / path) or ""
            row = (path, signature, storable(describe(error)))
            self._store.db.execute("INSERT INTO withheld_files VALUES (?, ?, -1, ?)", row)
            if record:
                self._mark(record, State.WITHHELD)

    def _adopt(self, path: str, record: Record | None) -> None:
        info = os.stat(self._root / path)
        data = memory_files.read(self._root / path)
        # Another write in the same tick would not show, so such a file is hashed again next time.
        just_written = 0 <= time.time_ns() - info.st_mtime_ns < TICK_NS
        file = FileState(path, digest(data), "" if just_written else files.signature(info))
        if record and record.file_hash == file.hash:
            self._writer.track_file(record.memory.id, file)
            return
        parsed = memory_files.parse(data, Path(path).stem)
        scope_ref = self._writer.folders.scope_ref_of(path)
        record, action = record or self._moved_here(parsed.id, file.hash), Action.HAND_EDIT
        if record:
            memory_id = record.memory.id
        else:
            claimed = self._store.records.get(parsed.id)
            is_forgotten = self._store.tombstones.knows(parsed.id)
            if claimed and claimed.state is State.TRASHED and not is_forgotten:
                last = self._store.records.revision(parsed.id, claimed.memory.revision)
                if last and last.action == Action.FORGET:  # it was restored after a backup
                    action = Action.RESTORE
            if not claimed and is_forgotten:
                raise Forgotten("It was forgotten. Delete it, or `save` its text to want it back.")
            # A copy of a kept memory is a new one. A forgotten id is passed on, to be refused.
            keeps_its_id = parsed.id and not (claimed and claimed.path)
            memory_id = parsed.id if keeps_its_id else self._id_for(path)
        if record and record.memory.scope_ref != scope_ref:
            cause = f"It belongs to {record.memory.where}, and moving a file does not change that."
            raise InvalidInput(f"{cause} Move it back to {self._root / record.path}.")
        change = Change(action, OWNER, scope_ref, parsed.content, memory_id, origin=parsed.origin)
        self._writer.apply(change._replace(file=file))
        self._vanished.pop(memory_id, None)

    def _id_for(self, path: str) -> str:
        """Return an id for a file without one, derived from its path so a rebuild repeats it."""
        lineage = self._store.db.one("SELECT lineage FROM safeguards WHERE name = 'memories'")
        usual = digest(f"{lineage} {path}")[:16]
        is_used = self._store.records.get(usual) or self._store.tombstones.knows(usual)
        return new_id() if is_used else usual

    def _moved_here(self, claimed_id: str, file_hash: str) -> Record | None:
        same_text = (gone for gone in self._vanished.values() if gone.file_hash == file_hash)
        record = self._store.records.get(claimed_id) or next(same_text, None)
        if record is None or record.state not in KEPT or self._exists(record.path):
            return None
        # Its file is not deleted, whatever is wrong with it in the new spot.
        self._vanished.pop(record.memory.id, None)
        self._mark(record, State.MISSING)
        return record

    def _settle_vanished(self) -> None:
        for record in self._vanished.values():
            if len(self._vanished) >= MANY_VANISHED:
                self._mark(record, State.MISSING)
            else:
                self._writer.apply_as_owner(Action.FORGET, record.memory)

    def _mark(self, record: Record, state: State) -> None:
        file = FileState(record.path, record.file_hash, "")
        self._writer.track_file(record.memory.id, file, state)
