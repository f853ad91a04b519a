"""Copies of the agents' own memory folders, taken before we change them."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fleet_memory.adapters.agent import Source
from fleet_memory.adapters.notes.folder import is_index, note_files, notes_in
from fleet_memory.adapters.notes.index_text import copies, pointer_target, sections
from fleet_memory.adapters.notes.records import IndexFile, Note, NoteStore, section_key
from fleet_memory.core import clock
from fleet_memory.core.errors import InvalidInput
from fleet_memory.core.ids import digest, new_id, plain_hash
from fleet_memory.core.records import KEPT
from fleet_memory.core.secrets import find_secret, mask_secrets
from fleet_memory.core.text import decode, lines_of
from fleet_memory.platform.git import GitRepo, data_block
from fleet_memory.platform.locks import locked
from fleet_memory.store.store import Store

_REFS = "refs/snapshots/"
_SETTINGS = ("core.sharedRepository=0600", "core.fsync=all", "core.logAllRefUpdates=false")
KEPT_PER_AGENT = 20

Tree = dict[str, bytes]
"""File contents by `<the folder's position>/<path in it>`."""


@dataclass
class Snapshot:
    id: str
    agent: str
    at: float
    reason: str
    index_name: str
    folders: list[str]
    working_copies: list[str]
    """For each folder, its project's working copy, or "" if there is none."""
    left_out: list[str] = field(default_factory=list)
    """Files that hold a credential or could not be read. A restore leaves them alone."""

    def path_of(self, tree_path: str) -> Path:
        position, _, inside = tree_path.partition("/")
        return Path(self.folders[int(position)], inside)


class SnapshotRepo:
    """Reads and writes snapshot commits. The caller must hold the snapshots lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._repo = GitRepo(folder, _SETTINGS)

    def all(self) -> list[Snapshot]:
        """Return all snapshots, the oldest first. Each is its commit's message, as JSON."""
        listing = self._exists() and self._repo.run("for-each-ref", "--format=%(subject)", _REFS)
        found = (Snapshot(**json.loads(line)) for line in (listing or b"").splitlines())
        return sorted(found, key=lambda snapshot: snapshot.at)

    def write(self, snapshot: Snapshot, tree: Mapping[str, bytes]) -> None:
        self._prepare()
        stream = [
            f"reset {_REFS}{snapshot.id}\ncommit {_REFS}{snapshot.id}\n".encode(),
            f"committer fleet-memory <> {int(snapshot.at)} +0000\n".encode(),
            data_block(json.dumps(asdict(snapshot)).encode()),
        ]
        for path, content in tree.items():
            quoted = "".join(f"\\{byte:03o}" for byte in path.encode())
            stream += [f'M 100644 inline "{quoted}"\n'.encode(), data_block(content)]
        stream.append(b"done\n")
        self._repo.run("fast-import", "--quiet", "--force", "--done", stdin=b"".join(stream))

    def read(self, snapshot_id: str) -> dict[str, bytes]:
        return self._repo.contents(self._repo.entries(_REFS + snapshot_id))

    def delete(self, snapshot_id: str) -> None:
        self._repo.run("update-ref", "-d", _REFS + snapshot_id)

    def erase_unreferenced(self) -> None:
        if self._exists():
            self._prepare()
            self._repo.run("repack", "-adqn")
            self._repo.run("prune", "--expire=now")

    def _exists(self) -> bool:
        return (self._folder / "objects").is_dir() and (self._folder / "HEAD").exists()

    def _prepare(self) -> None:
        # Under our lock no git is running here, so these are what a killed one left.
        for pattern in ("**/*.lock", "objects/**/tmp_*", "objects/pack/*.keep", "fast_import_*"):
            for leftover in self._folder.glob(pattern):
                leftover.chmod(0o600)  # Windows deletes no file that is read-only
                leftover.unlink()
        if not self._exists():
            self._repo.create()


class Snapshots:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._repo = SnapshotRepo(store.home.snapshots)

    def all(self) -> list[Snapshot]:
        """Return all snapshots, the oldest first."""
        return self._repo.all()

    def take(self, source: Source, note_stores: Iterable[NoteStore], reason: str) -> Snapshot:
        """Take a snapshot and return it, or return the agent's last one if nothing has changed."""
        roots = {os.path.realpath(n.folder): str(n.working_copy or "") for n in note_stores}
        index_name = source.index_file.name if source.index_file else ""
        about = (new_id()[:8], source.name, clock.now(), reason, index_name)
        snapshot = Snapshot(*about, folders=list(roots), working_copies=list(roots.values()))
        with self.locked():
            tree = self._without_purged(snapshot, dict(present_files(snapshot)))
            earlier = [old for old in self.all() if old.agent == source.name]
            for last in earlier[-1:]:
                alike = (last.folders, last.left_out) == (snapshot.folders, snapshot.left_out)
                if alike and self._repo.read(last.id) == tree:
                    return last
            self._repo.write(snapshot, tree)
            if surplus := earlier[: max(len(earlier) + 1 - KEPT_PER_AGENT, 0)]:
                for old in surplus:
                    self._repo.delete(old.id)
                self._repo.erase_unreferenced()
        return snapshot

    def files(self, snapshot: Snapshot) -> Tree:
        with self.locked():
            return self._without_purged(snapshot, self._repo.read(snapshot.id))

    def erase_purged(self) -> None:
        self._rewrite_all(self._without_purged)

    def erase_notes(self, hashes: set[str], memory_ids: Collection[str], spared: set[str]) -> None:
        """Erase the notes with these hashes, unless their key is spared or another memory's."""
        erased = set(memory_ids)

        def is_kept(key: str) -> bool:
            return key in spared or self._is_kept(key, but=erased)

        self._rewrite_all(lambda snapshot, tree: self._without(hashes, is_kept, snapshot, tree))

    def drop_credentials(self) -> None:
        """Remove from all snapshots the files in which the current scan finds a credential."""
        self._rewrite_all(_without_credentials)

    def _rewrite_all(self, keep: Callable[[Snapshot, Tree], Tree]) -> None:
        with self.locked():
            for snapshot in self.all():
                tree = self._repo.read(snapshot.id)
                if (kept := keep(snapshot, tree)) != tree:
                    self._repo.write(snapshot, kept)
            self._repo.erase_unreferenced()

    def locked(self) -> contextlib.AbstractContextManager[None]:
        return locked(self._store.home.lock("snapshots"), self._store.timeout)

    def _without_purged(self, snapshot: Snapshot, tree: Tree) -> Tree:
        return self._without(self._store.tombstones.purged_hashes(), self._is_kept, snapshot, tree)

    def _without(
        self, hashes: set[str], is_kept: Callable[[str], bool], snapshot: Snapshot, tree: Tree
    ) -> Tree:
        if not hashes:
            return tree
        index = IndexFile(snapshot.index_name) if snapshot.index_name else None
        paths = {name: snapshot.path_of(name) for name in tree}
        folders = {name: Path(snapshot.folders[int(name.partition("/")[0])]) for name in tree}
        indexes = {name for name in tree if is_index(folders[name], paths[name], index)}
        notes = (n for name in tree for n in notes_in(paths[name], tree[name], name in indexes))
        matching = (note for note in notes if {digest(note.key), note.content.text_hash} & hashes)
        purged = [note for note in matching if not is_kept(note.key)]
        dropped = {note.path for note in purged if note.section is None}
        kept = {name: data for name, data in tree.items() if paths[name] not in dropped}
        for name in indexes & set(kept):
            kept[name] = self._scrub_index(paths[name], kept[name], purged, hashes, is_kept)
        return kept

    def _scrub_index(
        self,
        path: Path,
        data: bytes,
        purged: list[Note],
        hashes: set[str],
        is_kept: Callable[[str], bool],
    ) -> bytes:
        try:
            text = decode(data)
        except InvalidInput:
            return data
        keys = {note.key for note in purged}

        def is_purged(key: str) -> bool:
            return key in keys or (digest(key) in hashes and not is_kept(key))

        gone = (section for section in sections(text) if section_key(path, section.key) in keys)
        doomed = {number for section in gone for number, _ in section.lines}
        for copy in copies(text):
            if is_purged(str(path.parent / copy.file_name)):
                doomed.update(copy.numbers)
        for number, line in enumerate(lines_of(text), 1):
            target = pointer_target(line)
            if is_purged(str(path.parent / target) if target else "") or plain_hash(line) in hashes:
                doomed.add(number)
        lines = (line for number, line in enumerate(lines_of(text), 1) if number not in doomed)
        return "".join(lines).encode() if doomed else data

    def _is_kept(self, key: str, but: Collection[str] = ()) -> bool:
        """Return whether a note maps to a kept memory, which may match a purged path or text."""
        ids = (base.memory_id for base in self._store.ledger.for_key(key))
        records = (self._store.records.get(id_) for id_ in ids if id_ not in but)
        return any(record and record.state in KEPT for record in records)


def _without_credentials(snapshot: Snapshot, tree: Tree) -> Tree:
    """Return the files that hold no credential, and add the others to `left_out`."""
    doomed = [name for name, data in tree.items() if find_secret(as_text(data))]
    snapshot.left_out += (mask_secrets(str(snapshot.path_of(name))) for name in doomed)
    return {name: data for name, data in tree.items() if name not in doomed}


def present_files(snapshot: Snapshot) -> Iterator[tuple[str, bytes]]:
    """Yield the files now in the snapshot's folders, adding those it must skip to `left_out`."""
    for position, folder in enumerate(map(Path, snapshot.folders)):
        for path, data, problem in note_files(folder):
            if problem or find_secret(as_text(data)) or find_secret(str(path)):
                snapshot.left_out.append(mask_secrets(str(path)))
            else:
                yield f"{position}/{path.relative_to(folder).as_posix()}", data


def as_text(data: bytes) -> str:
    try:
        return decode(data)
    except InvalidInput:
        return data.replace(b"\0", b"").decode("utf-8", "replace")
